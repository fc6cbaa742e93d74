"""SQL text, kept apart from the names and values that go into it, and the statements in `sql/`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ppum_sql.errors import PpumError

_PACKAGE = Path(__file__).resolve().parent.parent
SQL_HOME = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"


@dataclass(frozen=True, eq=False)
class Bound:
    """A value that travels beside the statement, never inside it."""

    value: object


@dataclass(frozen=True)
class Sql:
    """A statement or a part of one."""

    parts: tuple[str | Bound, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.parts)

    def render(self) -> tuple[str, list[object]]:
        """The text with `$1` placeholders, and their values."""
        numbers: dict[Bound, int] = {}
        text = "".join(
            part if isinstance(part, str) else f"${numbers.setdefault(part, len(numbers) + 1)}"
            for part in self.parts
        )
        return text, [bound.value for bound in numbers]


def trusted(text: str | int) -> Sql:
    """Text that is SQL already: ours, the engine's own, or a predicate that the user wrote as SQL."""
    return Sql((str(text),))


def is_sendable(text: str) -> bool:
    """Whether text has neither a NUL nor half of a surrogate pair."""
    return not re.search("[\0\ud800-\udfff]", text)


def ident(*names: str) -> Sql:
    """A quoted name, qualified if it has several parts."""
    for name in names:
        if not name or not is_sendable(name):
            raise PpumError(f"{name!r} cannot be the name of a table or column.", "Choose another name.")
    return trusted(".".join('"' + name.replace('"', '""') + '"' for name in names))


def joined(parts: Iterable[Sql], separator: str = ", ") -> Sql:
    """The parts that are not empty, with a separator between them."""
    out: list[str | Bound] = []
    for part in filter(None, parts):
        out += [separator, *part.parts] if out else part.parts
    return Sql(tuple(out))


def fill(template: str, **fragments: object) -> Sql:
    """Replace each `{name}` in our own text, in one pass. What is not `Sql` becomes a bound value."""
    filled = {name: f.parts if isinstance(f, Sql) else (Bound(f),) for name, f in fragments.items()}
    out: list[str | Bound] = []
    for n, piece in enumerate(re.split(r"\{(\w+)\}", template)):
        out += filled[piece] if n % 2 else (piece,)
    return Sql(tuple(out))


def _uncommented(text: str) -> str:
    return "\n".join(line for line in text.splitlines() if not line.lstrip().startswith("--")).strip()


def script(path: Path) -> list[Sql]:
    """The statements of a file that is run from top to bottom."""
    return [trusted(text) for text in _uncommented(path.read_text("utf-8")).split(";") if text.strip()]


@cache
def templates(engine: str, topic: str) -> dict[str, str]:
    """The `-- name:` blocks of `<topic>.sql` under `sql/queries`, overridden by `sql/<engine>/<topic>.sql`."""
    found: dict[str, str] = {}
    for path in (*SQL_HOME.glob(f"queries/**/{topic}.sql"), SQL_HOME / engine / f"{topic}.sql"):
        if path.is_file():
            _, *blocks = re.split(r"^-- name: (\w+)\n", path.read_text("utf-8"), flags=re.MULTILINE)
            found |= {
                name: _uncommented(text).removesuffix(";")
                for name, text in zip(blocks[::2], blocks[1::2], strict=True)
            }
    return found
