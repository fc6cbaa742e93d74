"""Stepping in between the statements that a call sends to the real engine."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from ppum_sql.backends.duck import Duck
from ppum_sql.backends.postgres import Postgres


@contextmanager
def before_each_statement(act):
    """Call `act(number, text)` ahead of every statement, except those that `act` itself causes."""
    seen = []
    busy = False

    def watched(original):
        def method(self, statement, *rest):
            nonlocal busy
            if not busy:
                seen.append(statement.render()[0])
                busy = True
                try:
                    act(len(seen), seen[-1])
                finally:
                    busy = False
            return original(self, statement, *rest)

        return method

    methods = [
        (Duck, "all"),
        (Duck, "blocks"),
        (Postgres, "all"),
        (Postgres, "execute"),
        (Postgres, "blocks"),
    ]
    with ExitStack() as stack:
        for backend, name in methods:
            stack.enter_context(patch.object(backend, name, watched(getattr(backend, name))))
        yield seen


def once_before(fragment, act):
    """Call `act()` ahead of the first statement that holds the fragment."""
    pending = [act]
    return before_each_statement(lambda _, text: pending and fragment in text and pending.pop()())


def everything(db):
    """Every table of the database with its rows."""
    return {name: sorted(map(repr, db.rows(f'SELECT * FROM {name[0]}."{name[1]}"'))) for name in db.tables()}
