"""A real PostgreSQL with pgvector, on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

from tests.support.running import free_port, missing, wait_until

PASSWORD = "correct-horse-battery"
_USER = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root


class Postgres:
    def __init__(self, programs, folder, settings):
        self.port, self._programs, self._folder = free_port(), programs, folder
        self._settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", *settings]
        self._names = count()
        (folder / "password").write_text(PASSWORD)
        self._run(
            "initdb",
            "-Uadmin",
            "-Ascram-sha-256",
            "--pwfile=password",
            "-EUTF8",
            "-N",
            "--no-locale",
        )
        self.start()

    def start(self):
        options = " ".join(f"-c {each}" for each in (f"port={self.port}", *self._settings))
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        """As in a crash."""
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def new_database(self):
        name = f"palaces{next(self._names)}"
        Database(self, "postgres").sql(f"CREATE DATABASE {name}")
        return Database(self, name)

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments, "-D", "data"]
        subprocess.run(command, cwd=self._folder, user=_USER, check=True, stdout=subprocess.DEVNULL)


class Database:
    def __init__(self, server, name):
        self.server, self.name = server, name

    def url(self, role="admin", password=PASSWORD):
        return f"postgresql://{role}:{password}@127.0.0.1:{self.server.port}/{self.name}"

    def sql(self, statement, role="admin"):
        with psycopg.connect(self.url(role), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def insert(self, table, rows):
        with psycopg.connect(self.url()) as connection:
            marks = ", ".join(["%s"] * len(rows[0]))
            connection.cursor().executemany(f"INSERT INTO {table} VALUES ({marks})", rows)

    def everything(self):
        tables = ("records", "drawers", "wings")
        return str(
            [self.sql(f"SELECT t::text FROM mempalace.{table} t") for table in tables]
        ).lower()


@contextmanager
def running_postgres(*settings):
    initdb = shutil.which("initdb", path=os.environ.get("TEST_POSTGRES_BIN"))
    if not initdb:
        missing("set TEST_POSTGRES_BIN to the programs of a PostgreSQL that has pgvector")
    with tempfile.TemporaryDirectory(prefix="mempalace-postgres-", dir="/tmp") as folder:
        if _USER:
            shutil.chown(folder, _USER)
        server = Postgres(Path(initdb).parent, Path(folder), settings)
        try:
            query = "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"
            if not Database(server, "postgres").sql(query):
                missing("this PostgreSQL lacks pgvector")
            yield server
        finally:
            server.stop()


@contextmanager
def transaction_pooler(database):
    """The URL of a PgBouncer that wipes the server's session after every transaction."""
    if not (program := shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")):
        missing("install pgbouncer")
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="mempalace-pooler-", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        Path(folder, "users").write_text(f'"admin" "{PASSWORD}"\n')
        Path(folder, "ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={database.server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\nserver_reset_query_always = 1\n"
        )
        with subprocess.Popen([program, "-q", "ini"], cwd=folder, user=_USER) as pooler:
            try:
                wait_until(lambda: _is_listening(port))
                yield database.url().replace(f":{database.server.port}/", f":{port}/")
            finally:
                pooler.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
