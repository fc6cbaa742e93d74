"""A PostgreSQL server for the tests: the one named in PPUM_TEST_DSN, else a throwaway one."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


class NoServerError(Exception):
    pass


def _binaries():
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda p: float(p.parts[-3]))
    return Path(on_path).resolve().parent if on_path else debian[-1].parent if debian else None


@contextmanager
def _cluster(binaries):
    home = Path(tempfile.mkdtemp(prefix="ppum-pg-"))
    as_owner = []
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root
        shutil.chown(home, "postgres")
        as_owner = ["runuser", "-u", "postgres", "--"]

    def run(program, *arguments):
        command = [*as_owner, binaries / program, "-D", home / "data", *arguments]
        subprocess.run(command, check=True, cwd=home, stdout=subprocess.DEVNULL)

    try:
        run("initdb", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale", "C.UTF-8", "--no-sync")
        run("pg_ctl", "-w", "-l", home / "log", "-o", f"-k {home} -h '' -F", "start")
        try:
            yield f"host={home} user=postgres dbname=postgres"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
    finally:
        shutil.rmtree(home)


@contextmanager
def _container():
    try:
        from testcontainers.postgres import PostgresContainer

        container = PostgresContainer("postgres:17", driver=None).start()
    except Exception as error:
        raise NoServerError(
            f"no PostgreSQL: PPUM_TEST_DSN is unset, initdb is not installed, and Docker failed ({error})"
        ) from error
    try:
        yield container.get_connection_url()
    finally:
        container.stop()


@contextmanager
def postgres_server():
    """Yield the DSN of a role that may create databases and roles."""
    if dsn := os.environ.get("PPUM_TEST_DSN"):
        yield dsn
    else:
        binaries = _binaries()
        with _cluster(binaries) if binaries else _container() as dsn:
            yield dsn
