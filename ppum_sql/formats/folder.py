"""A release as a folder: a file for each table, and a manifest that says nothing but what the files hold."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import BaseModel, ValidationError

from ppum_sql.errors import PpumError, option, some
from ppum_sql.formats.content import together
from ppum_sql.formats.files import AnyPath, existing_file, opened, sha256_of, synced, writing
from ppum_sql.formats.handover import Csv, Handover, Parquet, outgoing_related
from ppum_sql.model.result import Status
from ppum_sql.records.exports import Content

MANIFEST = "manifest.json"
_MAX_MANIFEST_BYTES = 2**22


class _Column(BaseModel):
    name: str
    type: str


class _Entry(BaseModel):
    name: str
    file: str
    rows: int
    sha256: str
    columns: list[_Column]


class Manifest(BaseModel):
    format: str
    tables: list[_Entry]  # the lines first


def is_folder(given: AnyPath, path: Path) -> bool:
    """`path` is `given` as a `Path`, which has lost any slash at its end."""
    return os.fspath(given).endswith(("/", os.sep)) or os.path.isdir(path)


def file_name(table: str, format: str) -> str:
    """Any table's name stays one file's name, and inside the folder."""
    return re.sub(r"[^\w -]", lambda odd: "".join(f"%{b:02X}" for b in odd[0].encode()), table) + f".{format}"


def read_manifest(folder: Path) -> Manifest:
    with opened(existing_file(folder / MANIFEST), unpack=False) as file:
        text = file.read(_MAX_MANIFEST_BYTES)
    try:
        manifest = Manifest.model_validate_json(text)
    except ValidationError:
        manifest = None
    if manifest is None or manifest.format not in FOLDERS:
        raise PpumError(
            f"{str(folder / MANIFEST)!r} is not an export's manifest.", "Check the path.", "bad_file"
        )
    return manifest


def other_files(folder: Path, ours: Sequence[str]) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted(repr(name) for name in names if name not in ours and not name.startswith(".ppum-"))


def require_room(folder: Path, names: Sequence[str], overwrite: bool) -> None:
    """Only what an earlier export wrote is ever replaced, and only if it is still as the manifest says."""
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise PpumError(f"{str(folder)!r} is not a folder.", "Choose another name.", "file_exists")
    if not (taken := [name for name in names if os.path.lexists(folder / name)]):
        return
    try:
        sums = {entry.file: entry.sha256 for entry in read_manifest(folder).tables}
        sums[MANIFEST] = sha256_of(folder / MANIFEST)
    except PpumError:
        sums = {}
    for path in (folder / name for name in taken):
        if not os.path.isfile(path) or os.path.islink(path) or sha256_of(path) != sums.get(path.name):
            cause = f"{str(path)!r} exists, and is not as an export left it."
            raise PpumError(cause, "Move it away, or choose another folder.", "file_exists")
    if not overwrite:
        remedy = f"Choose another folder, or pass {option('overwrite', True)}."
        raise PpumError(f"{str(folder)!r} holds an export already.", remedy, "file_exists")


def _move_in(draft: Path, folder: Path, names: Sequence[str]) -> None:
    """Move the files into a folder that exists, or leave it as it was. The manifest goes first and comes last."""
    aside = draft.with_name("replaced")
    aside.mkdir()
    moves = [(folder / name, aside / name) for name in reversed(names) if os.path.lexists(folder / name)]
    with ExitStack() as undoing:
        for origin, target in [*moves, *((draft / name, folder / name) for name in names)]:
            origin.rename(target)
            undoing.callback(target.rename, origin)
        undoing.pop_all()


@contextmanager
def drafted_folder(path: Path, overwrite: bool) -> Iterator[Path]:
    """A hidden folder to write in. If the block succeeds it becomes `path`, or its files join those there."""
    require_room(path, [MANIFEST], overwrite)
    with (
        writing(path),
        TemporaryDirectory(prefix=".ppum-", dir=path if os.path.isdir(path) else path.parent) as home,
    ):
        draft = Path(home).resolve() / "draft"
        draft.mkdir()
        yield draft
        names = sorted(os.listdir(draft), key=lambda name: name == MANIFEST)
        for name in names:
            synced(draft / name)
        require_room(path, names, overwrite)
        if os.path.isdir(path):
            _move_in(draft, path, names)
        else:
            draft.rename(path)


class _Folder(Handover):
    format: str
    member: type[Csv | Parquet]
    holds_related = True
    _lines: Handover

    @property
    def files(self) -> list[str]:
        return [*(file_name(table, self.format) for table in (self.table, *self.related)), MANIFEST]

    @cached_property
    def _members(self) -> list[Csv | Parquet]:
        members = [
            self.member(self.work, self.secrets, t, self.findings) for t in (self.table, *self.related)
        ]
        members[0].integers = self.integers
        for n, member in enumerate(members[1:]):
            member.outgoing = outgoing_related(n)
        return members

    def expected(self) -> Content:
        return together([member.expected() for member in self._members])

    def write(self, path: Path) -> None:
        work, entries = self.work, []
        for member, name in zip(self._members, self.files, strict=False):
            member.write(path / name)
            (rows,) = work.one(work.sql("edits.count", table=member.outgoing))
            columns = [_Column(name=c.name, type=c.type) for c in member.written_columns(path / name)]
            entries.append(
                _Entry(
                    name=member.table, file=name, rows=rows, sha256=sha256_of(path / name), columns=columns
                )
            )
        manifest = Manifest(format=self.format, tables=entries)
        (path / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")

    def read(self, path: Path) -> Content:
        listed, members = read_manifest(path).tables, self._members
        files = [existing_file(path / name) for name in self.files[:-1]]
        contents = [member.read(file) for member, file in zip(members, files, strict=True)]
        self._lines = members[0]
        found = [
            (file.name, content.rows, sha256_of(file)) for file, content in zip(files, contents, strict=True)
        ]
        if differing := {*found} ^ {(entry.file, entry.rows, entry.sha256) for entry in listed}:
            message = f"The manifest does not match {some(sorted({repr(name) for name, _, _ in differing}))}."
            self.findings.add("error", "file_changed", message, "Export it again.")
        return together(contents)

    def exposure(self, types: dict[str, str]) -> list[Status]:
        return self._lines.exposure(types)


class _ParquetFolder(_Folder):
    format, member = "parquet", Parquet


class _CsvFolder(_Folder):
    format, member = "csv", Csv


FOLDERS: dict[str, type[Handover]] = {"parquet": _ParquetFolder, "csv": _CsvFolder}
