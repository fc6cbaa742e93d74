"""A `Related`, resolved against the catalog, and the checks that its rows fit the lines."""

from __future__ import annotations

from collections.abc import Sequence

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, joined
from ppum_sql.errors import PpumError, option, some
from ppum_sql.model.findings import Findings
from ppum_sql.model.source import AnySource, Related, derived_names, names
from ppum_sql.source import catalog
from ppum_sql.source.columns import Column, listed, not_null
from ppum_sql.source.joined.join import Join, Link
from ppum_sql.source.joined.picker import Picker

_EXAMPLES = 5


def link_of(
    db: Backend, role: str, given: object, line_keys: Sequence[Column], findings: Findings
) -> Link | None:
    """The link, without its formulas."""
    if not isinstance(given, Related):
        raise PpumError(f"{option(role)} is {given!r}.", 'Give Related("table", keep=[...]).', "bad_argument")
    picker = Picker(db, catalog.relation(db, given.table, f"table of {role}"), findings)
    wanted = [c.name for c in line_keys] if given.key is None else names(given.key, f"{role}.key")
    errors, keys = len(findings.errors), picker.several(wanted, f"{role}.key", "k{}")
    derived = derived_names(given.derive, f"{role}.derive")
    picker.several(derived, f"{role}.derive", "")
    kept = picker.several(
        [*names(given.keep, f"{role}.keep"), *filter(picker.has, derived)], f"{role}.keep", "x{}"
    )
    if len(findings.errors) > errors:
        return None
    if len(keys) != len(line_keys):
        cause = f"{option(f'{role}.key')} names {len(keys)} columns, and the lines refer to it by {len(line_keys)}."
        raise PpumError(cause, "Name one for each, in the same order.", "bad_argument")
    keep = tuple(column for column in kept if column.name not in [key.name for key in keys])
    return Link(role, picker.table, picker.columns, tuple(keys), tuple(line_keys), keep)


def join_of(main: Picker, source: AnySource, keys: Sequence[Column], item: Column | None) -> Join:
    """The lines with those related tables in which no fault is found."""
    links, findings = [], main.findings
    for role, given, line_keys in (
        ("baskets", source.baskets, keys),
        ("items", source.items, [item] if item else []),
    ):
        with findings.catching():
            if given is not None and line_keys:
                links.append(link_of(main.db, role, given, line_keys, findings))
    join = Join(main.table, main.columns, tuple(filter(None, links)))
    with findings.catching():
        _require_own_names(join)
        for link in join.links:
            _require_unique_keys(main.db, join, link)
    return join


def header_by_foreign_key(db: Backend, join: Join, keys: Sequence[Column]) -> Link | None:
    """The table, if there is one, to which a foreign key leads from the lines' basket key."""
    for schema, name, own, theirs in db.all(catalog.about(db, "catalog.foreign_keys", join.table)):
        referred = dict(zip(map(db.fold, own), theirs, strict=True))
        if referred.keys() == {db.fold(key.name) for key in keys}:
            given = Related(
                (join.table.database, schema, name), key=[referred[db.fold(key.name)] for key in keys]
            )
            return link_of(db, "baskets", given, keys, Findings())
    return None


def _require_own_names(join: Join) -> None:
    """Expressions, releases and exports all know a table by its name alone."""
    taken = [table.name.lower() for table in (join.table, *(link.table for link in join.links))]
    if twice := [name for name in taken if taken.count(name) > 1]:
        cause = f"Two of the tables of lines, baskets and items are called {twice[0]!r}."
        raise PpumError(cause, "Give three different tables, through a view if need be.", "bad_argument")


def _examples(db: Backend, keys: Sequence[Column], query: Sql) -> tuple[int, str]:
    """How many keys a query gives, and the first few."""
    texts = joined(key.text(db) for key in keys)
    rows = db.all(db.sql("joined.examples", texts=texts, keys=listed(keys), query=query, limit=_EXAMPLES))
    count = rows[0][0] if rows else 0
    shown = [repr(key[0] if len(key) == 1 else tuple(key)) for _, *key in rows]
    return count, some(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")


def _require_unique_keys(db: Backend, join: Join, link: Link) -> None:
    """A key that two rows share would double its lines."""
    lines = db.sql("tables.select", columns=joined(c.aliased() for c in link.line_keys), table=join.table.sql)
    query = db.sql(
        "joined.repeated_keys",
        keys=listed(link.keys),
        related=link.rows(db, link.keys),
        lines=lines,
        refers=link.refers(db, "l", "r"),
    )
    count, examples = _examples(db, link.keys, query)
    if count:
        name = ", ".join(key.name for key in link.keys)
        raise PpumError(
            f"The table {str(link.table)!r} has several rows for one {name}: {examples}.",
            f"Keep one row for each, or set {option(f'{link.role}.key')} to its key.",
            "duplicate_keys",
            count,
        )


def check_related_rows(db: Backend, join: Join, origin: Sql, where: Sql, findings: Findings) -> None:
    """A condition on a missing row is NULL, which must not drop its lines silently."""
    for link in join.links:
        keys = joined(key.aliased(join.table.name) for key in link.line_keys)
        with findings.catching():
            require_related_rows(
                db, link, db.sql("joined.not_left_out", keys=keys, table=origin, where=where)
            )


def require_related_rows(db: Backend, link: Link, lines: Sql) -> None:
    """Every key among `lines` must have its row. One with a NULL refers to nothing."""
    query = db.sql(
        "joined.missing_keys",
        keys=listed(link.line_keys),
        has_keys=not_null(link.line_keys, "l"),
        lines=lines,
        related=link.rows(db, link.keys),
        refers=link.refers(db, "l", "r"),
    )
    count, examples = _examples(db, link.line_keys, query)
    if count:
        name = ", ".join(key.name for key in link.line_keys)
        raise PpumError(
            f"The table {str(link.table)!r} has no row for the lines with {name} {examples}.",
            f"Add those rows, or leave the lines out with {option('where')}.",
            "missing_related_rows",
            count,
        )
