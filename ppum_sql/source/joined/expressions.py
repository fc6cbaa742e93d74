"""Users' SQL expressions: that each is one expression, which columns it reads, and its type."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ppum_sql.backends import Backend
from ppum_sql.backends.text import Sql, is_sendable, trusted
from ppum_sql.errors import PpumError, option
from ppum_sql.model.findings import Findings
from ppum_sql.source.columns import Column
from ppum_sql.source.joined.join import LINES, Join, Reach

_NAME = r'"(?:[^"]|"")+"|[^\W\d][\w$]*+'
_TOKEN = re.compile(
    rf"'[^']*'|--[^\n]*|/\*.*?\*/|(?:({_NAME})\s*\.\s*)?({_NAME})(?!\s*\.)(\s*\()?", re.DOTALL
)

Trial = Callable[[Sql, Reach], Sql]
"""Makes a query that the engine accepts only if an expression is fit for its use, given what is joined."""


@dataclass(frozen=True)
class Expression:
    value: Sql  # in parentheses
    reads: Reach = frozenset()  # may name too many columns, since it is known from the words alone
    joins: Reach = frozenset()


def _plain(name: str) -> str:
    return (name[1:-1].replace('""', '"') if name.startswith('"') else name).lower()


def _words(text: str) -> set[tuple[str, str]]:
    """The names outside strings and comments that call no function, each after its table if it has one."""
    return {(_plain(table), _plain(word)) for table, word, call in _TOKEN.findall(text) if word and not call}


def brings_rows(text: str) -> bool:
    """Whether it has a subquery, or turns one row into several."""
    return any(word.lower() in ("select", "table", "unnest") for _, word, _ in _TOKEN.findall(text))


def _mentions(join: Join, text: str) -> Iterator[tuple[str, str, bool]]:
    """The columns that the words may mean: role, name, and whether an earlier table has that name too.

    A name without a table means the lines' column, else the baskets', else the items'.
    """
    words = _words(text)
    tables = [
        (LINES, join.table, join.table_columns),
        *((k.role, k.table, k.table_columns) for k in join.links),
    ]
    taken: set[str] = set()
    for role, table, columns in tables:
        for column in columns:
            word = column.name.lower()
            if (table.name.lower(), word) in words or (("", word) in words and word not in taken):
                yield role, column.name, word in taken
        taken |= {column.name.lower() for column in columns}


def expression(db: Backend, join: Join, text: object, trial: Trial) -> Expression:
    """The expression, with no more joined than it needs. Raises the engine's reason if it does not work."""
    if not isinstance(text, str) or not text.strip() or not is_sendable(text):
        raise PpumError("It is empty, or is not text that SQL can hold.")
    value, mentions = db.sql("joined.enclosed", text=trusted(text)), list(_mentions(join, text))
    related = frozenset((role, name) for role, name, _ in mentions if role != LINES)
    unshadowed = related - {(role, name) for role, name, shadowed in mentions if shadowed}
    # Text that works both with and without parentheses cannot reach outside them.
    bare = db.sql("joined.bare", text=trusted(text))
    failure = PpumError("")
    for joins in dict.fromkeys([Reach(), unshadowed, related]):
        try:
            db.try_query(trial(value, joins))
            db.try_query(trial(bare, joins))
        except PpumError as error:
            failure = PpumError(error.cause)
        else:
            return Expression(
                value, joins | {(role, name) for role, name, _ in mentions if role == LINES}, joins
            )
    raise failure


def condition(db: Backend, join: Join, text: object, argument: str, findings: Findings) -> Expression:
    """A condition on each line. Without one, every line passes."""

    def trial(value: Sql, joins: Reach) -> Sql:
        return db.sql("joined.try_condition", value=value, table=join.sql(db, joins))

    try:
        if text is not None:
            return expression(db, join, str(text), trial)
    except PpumError as error:
        tables = " and ".join(repr(str(table)) for table in (join.table, *(k.table for k in join.links)))
        remedy = f"Give an SQL condition on the columns of {tables}."
        findings.add("error", "bad_predicate", f"{option(argument)} does not work. {error.cause}", remedy)
    return Expression(trusted("true"))


def as_value(db: Backend, join: Join) -> Trial:
    """One value for each line, from that line alone."""
    return lambda value, joins: db.sql("joined.try_value", value=value, table=join.sql(db, joins))


def result_of(db: Backend, query: Sql, name: str) -> Column:
    """A column of the type that a query of one column and no rows gives."""
    (type_name,) = db.one(db.sql("joined.type_of", query=query))
    return Column(name, type_name, type_name.lower(), loose=type_name == "numeric")
