"""Opening the user's files, and putting new ones in place whole or not at all."""

from __future__ import annotations

import glob
import gzip
import hashlib
import io
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from lzma import LZMAError
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, TextIO, cast
from zipfile import BadZipFile, ZipFile

from ppum_sql.backends.scratch import blaming_tmpdir
from ppum_sql.errors import PpumError, option
from ppum_sql.source.transfer import MAX_COLUMNS

AnyPath = str | os.PathLike[str]

MAX_LINE = 2**24
_BLOCK_CHARACTERS = 2**23


def as_path(given: AnyPath) -> Path:
    if not isinstance(given, str | os.PathLike) or "\0" in str(given) or not str(given):
        raise PpumError(f"{given!r} is not a file name.", "Give a path.", "bad_argument")
    return Path(os.path.expanduser(given))


def existing_file(given: AnyPath) -> Path:
    path = as_path(given)
    if not os.path.isfile(path):
        problem = "is not a regular file" if os.path.exists(path) else "does not exist"
        raise PpumError(f"{str(path)!r} {problem}.", "Check the path.", "missing_file")
    return path


def literal(path: Path) -> str:
    """A path that DuckDB takes for neither a pattern nor a URL."""
    return glob.escape(str(path.resolve()))


def suffix(path: Path) -> str:
    """The extension in lower case, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def bad_line(path: Path, line: int, problem: str, remedy: str) -> PpumError:
    return PpumError(f"Line {line:,} of {path.name!r} {problem}.", remedy, "bad_file")


def require_narrow(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise PpumError(f"The file has over {MAX_COLUMNS:,} columns.", "Check how it was made.", "bad_file")


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


@contextmanager
def opened(path: Path, unpack: bool = True) -> Iterator[BinaryIO]:
    """A file's bytes, unpacked if it is gzipped."""
    try:
        with gzip.open(path) if unpack and is_gzipped(path) else path.open("rb") as file:
            yield cast(BinaryIO, file)
    except (OSError, EOFError, zlib.error) as error:
        raise PpumError(
            f"{str(path)!r} cannot be read: {getattr(error, 'strerror', None) or error}.",
            "Check that it is complete and that you may read it.",
            "bad_file",
        ) from error


@contextmanager
def opened_zip(path: Path) -> Iterator[ZipFile]:
    with opened(path, unpack=False) as file:
        try:
            with ZipFile(file) as archive:
                yield archive
        except (
            BadZipFile,
            LZMAError,
            RuntimeError,
            UnicodeError,
        ) as error:  # a password, or an unknown method
            cause = f"{path.name!r} cannot be read as a zip archive or a spreadsheet: {error}."
            raise PpumError(cause, "Check that it is complete, or unpack it first.", "bad_file") from error


def require_unpacked_size(path: Path, archive: ZipFile, limit: int) -> None:
    """By the sizes that it states, beyond which nothing is read."""
    if sum(member.file_size for member in archive.infolist()) > limit:
        cause = f"{path.name!r} unpacks to over {limit // 10**9} GB."
        raise PpumError(cause, "Load its table as a plain CSV or Parquet file.", "too_large")


@contextmanager
def opened_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """A file's text, with every kind of line end read as a line feed."""
    with opened(path) as file:
        try:
            text = io.TextIOWrapper(file, encoding)
        except LookupError:
            raise PpumError(f"{encoding!r} is not an encoding.", "Give one such as cp1252.") from None
        try:
            with text:
                yield text
        except UnicodeError as error:
            raise PpumError(
                f"{path.name!r} is not {encoding.removesuffix('-sig')} text.",
                f"Save it as UTF-8, or name its encoding with {option('encoding')}, such as cp1252 or utf-16.",
                "bad_encoding",
            ) from error


def text_blocks(path: Path, encoding: str, characters: int = _BLOCK_CHARACTERS) -> Iterator[tuple[int, str]]:
    """A file's text in blocks of whole lines, each with the number of its first line."""
    first = 1
    with opened_text(path, encoding) as file:
        while text := file.read(characters):
            start = text.rfind("\n") + 1  # no earlier line can be too long
            text = (text + file.readline(MAX_LINE + 1 - (len(text) - start))).removesuffix("\n")
            last = first + text.count("\n")
            if len(text) - start > MAX_LINE:
                raise bad_line(path, last, f"has over {MAX_LINE:,} characters", "Check the file's format.")
            if "\0" in text:
                line = first + text.count("\n", 0, text.index("\0"))
                remedy = f"Remove it. If the file is UTF-16, pass {option('encoding', 'utf-16-le')}."
                raise bad_line(path, line, "holds a NUL character", remedy)
            yield first, text + "\n"
            first = last + 1


@contextmanager
def temporary_folder() -> Iterator[Path]:
    with blaming_tmpdir(), TemporaryDirectory(prefix="ppum-") as folder:
        yield Path(folder)


@contextmanager
def temporary_copy(name: str, pieces: Iterable[bytes]) -> Iterator[Path]:
    """A file of these bytes in `TMPDIR`, for a reader that needs a plain one."""
    with temporary_folder() as folder:
        with (folder / name).open("wb") as out:
            out.writelines(pieces)
        yield folder / name


def require_free(path: Path, overwrite: bool) -> None:
    if os.path.isdir(path) or (os.path.exists(path) and not os.path.isfile(path)):
        raise PpumError(f"{str(path)!r} is not a regular file.", "Name a file to write.", "bad_argument")
    if os.path.lexists(path) and not overwrite:
        raise PpumError(
            f"{str(path)!r} exists.",
            f"Choose another name, or pass {option('overwrite', True)}.",
            "file_exists",
        )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PpumError(
            f"{str(path)!r} cannot be written: {error.strerror or error}.",
            "Choose a folder that exists, that you may write to, and that has room.",
            "cannot_write",
        ) from error


def synced(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def drafted(path: Path, overwrite: bool, private: bool = False) -> Iterator[Path]:
    """A name to write under, in a hidden folder beside `path`. It becomes `path` if the block succeeds."""
    require_free(path, overwrite)
    with writing(path), TemporaryDirectory(prefix=".ppum-", dir=path.parent) as folder:
        draft = Path(folder).resolve() / "draft"
        yield draft
        if private:
            draft.chmod(0o600)
        synced(draft)
        require_free(path, overwrite)
        draft.replace(path)


def compress(path: Path) -> None:
    """Gzip a file where it stands, with no name or time in its header."""
    packed = path.with_name(f"{path.name}.gz")
    with path.open("rb") as plain, packed.open("wb") as out, gzip.GzipFile("", "wb", 6, out, mtime=0) as file:
        shutil.copyfileobj(plain, file)
    packed.replace(path)


def sha256_of(path: Path) -> str:
    with opened(path, unpack=False) as file:
        return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()
