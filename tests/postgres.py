"""A PostgreSQL server with pgvector, of the tests' own, on loopback.

Its programs are those on PATH, or in the folder that POSTGRES_BIN names.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

PASSWORD = "not-for-logs"


def programs():
    """Their folder, if there is one that has pgvector."""
    if folder := os.environ.get("POSTGRES_BIN"):
        return Path(folder)
    if config := shutil.which("pg_config"):
        found = subprocess.check_output([config, "--bindir", "--sharedir"], text=True)
        folder, shared = map(Path, found.splitlines())
        if (folder / "initdb").exists() and (shared / "extension" / "vector.control").exists():
            return folder
    return None


class Server:
    def __init__(self, folder, port):
        self._data, self._port = folder / "data", port
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self._run(
            "initdb", "-U", "anypose", "-A", "password", "-E", "UTF8", "--pwfile=password", "-N"
        )

    def start(self):
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        options += " -c recovery_init_sync_method=syncfs" * (sys.platform == "linux")
        self._run("pg_ctl", "start", "--wait", "--log", "log", "-o", options)

    def crash(self):
        """As in a power cut: there is no checkpoint, and the next start must recover."""
        self._run("pg_ctl", "stop", "--wait", "--mode", "immediate")

    def new_database(self):
        """The URL of what serves as one: a new schema, which is far quicker to make."""
        url = f"postgresql://anypose:{PASSWORD}@127.0.0.1:{self._port}/postgres"
        name = f"test_{secrets.token_hex(4)}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE EXTENSION IF NOT EXISTS vector; CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name},public"

    def _run(self, program, *arguments):
        subprocess.run(
            [programs() / program, "-D", self._data, *arguments],
            cwd=self._data.parent,
            user=self._user,
            stdout=subprocess.DEVNULL,
            check=True,
        )


@contextmanager
def running_postgres():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), port)
        server.start()
        try:
            yield server
        finally:
            server.crash()
