"""Creating and migrating the private `ppum` schema."""

from __future__ import annotations

from ppum_sql.backends import Backend
from ppum_sql.backends.text import SQL_HOME, script
from ppum_sql.errors import PpumError
from ppum_sql.source.catalog import Relation

_MIGRATIONS = sorted((SQL_HOME / "schema").glob("*.sql"))
VERSION = len(_MIGRATIONS)


def _exists(db: Backend) -> bool:
    """Whether the current database has a schema called ppum."""
    schemas = db.all(db.sql("catalog.schemas"))
    if db.opens_several and any(row[0].lower() == "ppum" for row in schemas):
        raise PpumError(
            "A database named ppum is open, so DuckDB cannot tell it from the schema in names like ppum.metrics.",
            "Rename the file, or ATTACH it under another name.",
            "schema_not_ours",
        )
    return any(row[:2] == (db.database, "ppum") for row in schemas)


def installed(db: Backend) -> int:
    """The version of the schema in this database: 0 if it is absent or empty."""
    if not _exists(db):
        return 0
    relations = [Relation(*row) for row in db.all(db.sql("catalog.relations", whole=None, last=None))]
    names = {r.name for r in relations if (r.database, r.schema) == (db.database, "ppum")}
    if not names:
        return 0
    if not {"version", "runs"} <= names:
        raise PpumError(
            "The schema ppum holds tables that this tool did not create.",
            "Rename that schema.",
            "schema_not_ours",
        )
    if db.has_roles and not db.one(db.sql("runs.may_read"))[0]:
        remedy = (
            "Connect as the role that made the earlier runs, since a run must know what they handed over."
        )
        raise PpumError("The ppum schema belongs to another role.", remedy, "schema_not_ours")
    (version,) = db.one(db.sql("runs.version"))
    if version > VERSION:
        raise PpumError(
            f"The ppum schema has version {version}, and this release knows versions up to {VERSION}.",
            "Upgrade ppum_sql.",
            "schema_too_new",
        )
    return int(version)


def prepare(db: Backend) -> None:
    """Bring the schema up to date. Every writing run starts with this."""
    version = installed(db)
    if version < VERSION:
        is_new = not _exists(db)
        if is_new:
            db.execute(db.sql("runs.create_schema"))
        for path in [*_MIGRATIONS[version:], *sorted((SQL_HOME / "views").glob("*.sql"))]:
            for statement in script(path):
                db.execute(statement)
        make_private(db, schema_is_new=is_new)
    db.execute_each(db.sql("runs.replica_identities"))
    db.execute(db.sql("runs.set_version", version=VERSION))


def make_private(db: Backend, table: str | None = None, schema_is_new: bool = False) -> None:
    """Revoke what default privileges granted on one new table of the schema, or on all."""
    db.execute_each(db.sql("runs.grants", table=table, schema_is_new=schema_is_new))
