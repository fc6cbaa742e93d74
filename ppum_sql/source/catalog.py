"""From the names that users give to the tables and columns that exist."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, ident
from ppum_sql.errors import PpumError, option, suggestion
from ppum_sql.model.source import TableName
from ppum_sql.source.columns import Column

_PART = r'"(?:[^"]|"")+"|[^".]+'


@dataclass(frozen=True)
class Relation:
    """A table or view, which may not exist yet."""

    database: str
    schema: str
    name: str
    is_table: bool = field(default=True, compare=False)
    comment: str | None = field(default=None, compare=False)
    path_rank: int | None = field(default=None, compare=False)  # None if it must be qualified
    is_plain: bool = field(default=False, compare=False)  # known to have no generated or collated column

    @property
    def parts(self) -> tuple[str, str, str]:
        return self.database, self.schema, self.name

    @property
    def sql(self) -> Sql:
        return ident(*self.parts)

    def __str__(self) -> str:
        return self.name if self.path_rank is not None else f"{self.schema}.{self.name}"


def _readings(name: TableName) -> list[tuple[str, ...]]:
    """What a name may mean: one literal name first, then SQL's dotted and quoted form."""
    parts = (name,) if isinstance(name, str) else tuple(name) if isinstance(name, tuple | list) else ()
    if not 1 <= len(parts) <= 3 or not all(isinstance(part, str) for part in parts):
        raise PpumError(f"{name!r} is not a table name.", 'Give text such as "sales.order_lines".')
    ident(*parts)
    if isinstance(name, str) and re.fullmatch(rf"({_PART})(\.({_PART})){{0,2}}", name):
        split = (p[1:-1].replace('""', '"') if p[0] == '"' else p for p in re.findall(_PART, name))
        return [parts, tuple(split)]
    return [parts]


def _qualifies(database: str, schema: str, prefix: Sequence[str]) -> bool:
    wanted = [part.lower() for part in prefix]
    place = [database.lower(), schema.lower()]
    return wanted in (place, place[1:]) or (schema == "main" and wanted == place[:1])


def relations(db: Backend, whole: str | None = None, last: str | None = None) -> list[Relation]:
    return [Relation(*row) for row in db.all(db.sql("catalog.relations", whole=whole, last=last or whole))]


def find_relation(db: Backend, name: TableName) -> Relation | None:
    """The table or view that a user's name means. An exact spelling wins over another letter case."""
    readings = _readings(name)
    near = relations(db, readings[0][-1], readings[-1][-1])
    for *prefix, last in readings:
        matches = [
            r
            for r in near
            if r.name.lower() == last.lower()
            and (_qualifies(r.database, r.schema, prefix) if prefix else r.path_rank is not None)
        ]
        if len(matches) > 1:
            default = next((row[0] for row in db.all(db.sql("catalog.schemas")) if row[2]), None)
            matches.sort(
                key=lambda r: (
                    (db.fold(r.name) != db.fold(last), db.fold(r.name) != last.lower()),
                    bool(prefix) and (r.database != default, r.schema != prefix[-1]),
                    r.path_rank or 0,
                )
            )
        if matches:
            return matches[0]
    return None


def relation(db: Backend, name: TableName, role: str = "table", hint: str = "") -> Relation:
    """As `find_relation`, but it must exist."""
    found = find_relation(db, name)
    if found is None:
        shown = name if isinstance(name, str) else ".".join(name)
        near = suggestion(shown, [str(r) for r in relations(db) if r.schema != "ppum"])
        remedy = f"{near or 'Check its name and schema.'} {hint}".strip()
        raise PpumError(f"The {role} {shown!r} does not exist.", remedy, "missing_table")
    return found


def existing(db: Backend, target: Relation) -> Relation | None:
    """The relation that the engine itself takes `target` for, and no namesake in another letter case."""
    wanted = [*map(db.fold, target.parts)]
    return next((r for r in relations(db, target.name) if [*map(db.fold, r.parts)] == wanted), None)


def recorded(db: Backend, table: Relation) -> Relation:
    """As `existing`, for a table that a run wrote, and that must still be there."""
    found = existing(db, table)
    if found is None:
        raise PpumError(f"The table {str(table)!r} no longer exists.", "Restore it.", "missing_table")
    return found


def new_relation(db: Backend, name: TableName, beside: Relation | None = None) -> Relation:
    """Where a table of this name goes: in its own schema, else beside another table, else the default."""
    schemas = db.all(db.sql("catalog.schemas"))
    *prefix, last = _readings(name)[-1]
    if prefix:
        places = [s for s in schemas if _qualifies(s[0], s[1], prefix)]
        places.sort(key=lambda s: (db.fold(s[1]) != db.fold(prefix[-1]), not s[3]))
    else:
        places = [s for s in schemas if beside and s[3] and s[:2] == (beside.database, beside.schema)]
        places += [s for s in schemas if s[2]]
    if not places or places[0][1] == "ppum":
        raise PpumError(
            f"There is no schema to hold the table {name!r}.",
            "Name a schema that exists, other than ppum. Put a name that holds a dot in double quotes.",
            "missing_schema",
        )
    if len(last.encode()) > db.max_name_bytes:
        raise PpumError(f"The database would cut the name {last!r} short.", "Choose a shorter name.")
    database, schema, is_default, _ = places[0]
    return Relation(database, schema, last, path_rank=0 if is_default else None)


def identity(db: Backend, table: Relation) -> str:
    """What makes two runs' sources the same table."""
    return json.dumps(db.identity(*table.parts))


def sql_name(db: Backend, table: Relation) -> str:
    """The shortest spelling of a table's name that can be pasted into a query."""
    keywords = {word for (word,) in db.all(db.sql("catalog.keywords"))}
    parts = [table.name] if find_relation(db, (table.name,)) in (table, None) else []
    if table.path_rank is None or not parts:
        parts = [table.schema, table.name]
    plain = re.compile(r"[a-z_][a-z0-9_]*")
    return ".".join(p if plain.fullmatch(p) and p not in keywords else ident(p).render()[0] for p in parts)


def about(db: Backend, statement: str, table: Relation) -> Sql:
    """A catalog query about one relation."""
    return db.sql(
        statement,
        table=table.sql,
        quoted=table.sql.render()[0],
        database=table.database,
        schema=table.schema,
        name=table.name,
    )


def columns_of(db: Backend, table: Relation) -> list[Column]:
    statement = "catalog.plain_columns" if table.is_plain else "catalog.columns"
    return [Column(*row) for row in db.all(about(db, statement, table))]


def find_column(columns: Sequence[Column], name: str) -> Column | None:
    """The column that a name means: as spelled, else without quotes, else in another letter case."""
    spellings = [name, name[1:-1].replace('""', '"')] if re.fullmatch(r'".+"', name) else [name]
    matches = [c for spelling in spellings for c in columns if c.name == spelling]
    relaxed = [c for c in columns if c.name.lower() == spellings[-1].lower()]
    return matches[0] if matches else relaxed[0] if len(relaxed) == 1 else None


def column(table: Relation, columns: Sequence[Column], name: str, argument: str) -> Column:
    """As `find_column`, but it must exist."""
    found = find_column(columns, name)
    if found is None:
        names = [c.name for c in columns]
        raise PpumError(
            f"The table {str(table)!r} has no column {name!r}.",
            f"{suggestion(name, names)} Set {option(argument)} to one of: {', '.join(names)}.".strip(),
            "missing_column",
        )
    return found
