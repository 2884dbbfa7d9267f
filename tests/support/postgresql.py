"""A real PostgreSQL server of the tests' own, on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

import psycopg

from evalcore.workspace.store.database import Database
from evalcore.workspace.store.workspace import SCHEMA
from tests.support.ports import free_port

PASSWORD = "not-to-be-shown"


def programs():
    """Return the folder of initdb and pg_ctl, or None. Debian keeps them off PATH."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    return next((Path(path).parent for path in found if path), None)


class Server:
    def __init__(self, port):
        self._port, self._numbers = port, count()
        self._execute("CREATE DATABASE migrated")
        with closing(Database(self._url("migrated"))) as template:
            template.upgrade(SCHEMA)

    def new_database(self, *, migrated=True):
        name = f"test_{next(self._numbers)}"
        self._execute(f"CREATE DATABASE {name}" + " TEMPLATE migrated" * migrated)
        return self._url(name)

    def _url(self, name):
        return f"postgresql://postgres:{PASSWORD}@127.0.0.1:{self._port}/{name}"

    def _execute(self, statement):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(statement)


@contextmanager
def postgresql():
    folder, port = Path(tempfile.mkdtemp(prefix="evalcore-postgresql-")), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    if user:
        shutil.chown(folder, user)

    def call(program, *arguments):
        command = [programs() / program, "-D", folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    call("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
    options = f"-p {port} -h 127.0.0.1 -k {folder} -c max_connections=400 -F"
    call("pg_ctl", "start", "-w", "-l", folder / "log", "-o", options)
    try:
        yield Server(port)
    finally:
        call("pg_ctl", "stop", "-m", "immediate")
        shutil.rmtree(folder)
