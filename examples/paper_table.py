"""Hide the itemset ACD in the paper's four baskets, and look at the result through the views."""

import duckdb

import ppum_sql

conn = duckdb.connect()
conn.execute("""
    CREATE TABLE transactions (tid INTEGER, item TEXT, qty INTEGER);
    INSERT INTO transactions VALUES
        (1, 'B', 6), (1, 'C', 4), (1, 'D', 3),
        (2, 'B', 5), (2, 'C', 3), (2, 'D', 9),
        (3, 'A', 1), (3, 'B', 6), (3, 'C', 2), (3, 'D', 5),
        (4, 'A', 3), (4, 'C', 10), (4, 'D', 3);
    CREATE TABLE profits (item TEXT, profit INTEGER);
    INSERT INTO profits VALUES ('A', 5), ('B', 3), ('C', 1), ('D', 6);
""")  # the paper's item E is left out, since it has no profit there

print(ppum_sql.mine(conn, min_utility=80))

# cover=0 stops just under the threshold, as the paper does.
print(ppum_sql.sanitize(conn, [("A", "C", "D")], min_utility=80, cover=0))
conn.sql("SELECT tid, item, old_qty, new_qty FROM ppum.changes").show()
conn.sql("SELECT hiding_failure, misses_cost, modification_ratio FROM ppum.metrics").show()

print("Hidden in the release:", ppum_sql.verify(conn).ok)
print("Hidden in the original:", ppum_sql.verify(conn, table="transactions").ok)
