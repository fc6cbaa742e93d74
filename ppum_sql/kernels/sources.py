"""The source files that a kernel may depend on: its own, and all of this package that it imports."""

from __future__ import annotations

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def _imported(node: ast.AST, file: Path) -> Iterator[Path]:
    """What the statements under `node` import, wherever they stand, as paths without a suffix."""
    if isinstance(node, ast.Import):
        yield from (_PACKAGE.parent.joinpath(*alias.name.split(".")) for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        top = file.parents[node.level - 1] if node.level else _PACKAGE.parent
        module = top.joinpath(*(node.module or "").split("."))
        yield from (module, *(module / alias.name for alias in node.names if module.is_dir()))
    elif not isinstance(node, ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _imported(child, file)


@cache
def _read(file: Path) -> tuple[bytes, set[Path]]:
    """A file's hash, and the files of this package that it imports."""
    text = file.read_bytes()
    ours = (path for path in _imported(ast.parse(text), file) if path.is_relative_to(_PACKAGE))
    files = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py") for path in ours)
    return hashlib.sha256(text).digest(), set(filter(Path.is_file, files))


@cache
def digest(file: Path) -> str:
    """A name that changes with the file, and with any that it imports, directly or through others."""
    reached, waiting = {file}, [file]
    while waiting:
        new = _read(waiting.pop())[1] - reached
        reached |= new
        waiting += new
    return hashlib.sha256(b"".join(_read(path)[0] for path in sorted(reached))).hexdigest()[:16]
