"""The rows of `ppum.exports`."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from ppum_sql.backends import Backend
from ppum_sql.errors import PpumError


class Content(NamedTuple):
    """What a file holds once its encoding is reversed."""

    rows: int
    digest: str


@dataclass(frozen=True)
class Export:
    """One file that left. `types` maps the release's columns to the DuckDB types that its text casts to."""

    run_id: int
    exported_at: datetime
    path: str
    format: str
    content: Content
    types: dict[str, str]
    sha256: str
    accepted: Sequence[str] = ()  # the codes of the findings that the user took on
    only_new: bool = False  # it has just the baskets that first left with its run
    digest_version: int = 1  # of `content`


def record_export(db: Backend, export: Export) -> None:
    keys = ("types", "sha256", "accepted", "only_new", "digest_version")
    encoding = json.dumps({key: getattr(export, key) for key in keys})
    db.execute(db.sql("runs.insert_export", **vars(export), **export.content._asdict(), encoding=encoding))


def all_exports(db: Backend) -> list[Export]:
    """Oldest first. The schema must be installed."""
    return [
        Export(run_id, at, path, format, Content(rows, digest), **json.loads(encoding))
        for run_id, at, path, format, rows, digest, encoding in db.all(db.sql("runs.exports"))
    ]


def require_not_database(db: Backend, path: Path) -> None:
    """Refuse to write over a file that this connection has open, or over its write-ahead log."""
    for (held,) in db.all(db.sql("catalog.database_files")):
        is_same = os.path.exists(path) and os.path.exists(held) and path.samefile(held)
        if is_same or os.path.realpath(path) == os.path.realpath(held) + ".wal":
            raise PpumError(
                f"{str(path)!r} is the database itself.", "Choose another name.", "target_not_ours"
            )
