"""One empty database on either engine, with shorthands for filling and reading it."""

from collections import Counter

import duckdb
import psycopg

IS_DUCKDB_1 = duckdb.__version__.startswith("1.")


class Database:
    """`conn` is in autocommit mode. `url` is a DuckDB file or a PostgreSQL connection string."""

    def __init__(self, engine, url):
        self.engine = engine
        self.url = url
        self._opened = []
        self.conn = self.connect()

    def connect(self, **options):
        """A further connection, closed with the test."""
        if self.engine == "duckdb":
            conn = duckdb.connect(self.url, **options)
        else:
            conn = psycopg.connect(self.url, **{"autocommit": True, **options})
        self._opened.append(conn)
        return conn

    def close(self):
        """Close every connection, as another process needs before it can open a DuckDB file."""
        while self._opened:
            self._opened.pop().close()

    def run(self, statements):
        self.conn.execute(statements)

    def rows(self, query, *values):
        cursor = self.conn if self.engine == "duckdb" else psycopg.RawCursor(self.conn)
        return cursor.execute(query, values or None).fetchall()

    def value(self, query, *values):
        ((value,),) = self.rows(query, *values)
        return value

    def bag(self, table):
        """A table's rows, in no order."""
        return Counter(self.rows(f"SELECT * FROM {table}"))

    def table(self, name, columns, rows):
        """Create or replace a table. `name` and `columns` are SQL."""
        self.run(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})")
        self.insert(name, rows)

    def insert(self, name, rows):
        rows = list(rows)
        for start in range(0, len(rows), 1000):
            values = []
            tuples = []
            for row in rows[start : start + 1000]:
                tuples.append("(" + ", ".join(f"${len(values) + n + 1}" for n in range(len(row))) + ")")
                values += row
            self.rows(f"INSERT INTO {name} VALUES {', '.join(tuples)} RETURNING 1", *values)

    def shop(self, rows, profits, item="TEXT", qty="INTEGER", profit="INTEGER"):
        """The default tables, from (tid, item, qty) rows and a dict of profits."""
        self.table("transactions", f"tid BIGINT, item {item}, qty {qty}", rows)
        self.table("profits", f"item {item}, profit {profit}", profits.items())

    def tables(self):
        """Every table and view outside the engine's own schemas, temporary ones included."""
        return sorted(
            self.rows(
                "SELECT table_schema, table_name FROM information_schema.tables"
                " WHERE table_schema NOT IN ('pg_catalog', 'information_schema')"
            )
        )
