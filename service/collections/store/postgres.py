"""The database that replicas share: PostgreSQL with pgvector."""

import re
from typing import Any, ClassVar

import numpy as np
import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from pydantic_core import to_json

from ...errors import FullError, SetupError, StaleError, UnavailableError
from .database import Database, Transaction

LOCKS = 0x616E7970  # "anyp": sets our advisory locks apart from other programs'
# A server that vanishes must give an error within seconds. The URL may say otherwise.
_DEFAULTS = {
    "application_name": "anypose",
    "client_encoding": "utf8",
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
_SETTINGS = """
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off';
    SET jit = off
"""


class Postgres(Database):
    error = psycopg.Error
    mark = "%s"
    types: ClassVar = {
        "key": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "text": 'TEXT COLLATE "C"',
        "blob": "BYTEA",
        "clustered": "",
    }
    begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    # A replica that freezes in mid-write must not hold up the others for long.
    begin_writing = (
        "BEGIN ISOLATION LEVEL READ COMMITTED; "
        "SET LOCAL idle_in_transaction_session_timeout = '30s'"
    )
    now = "extract(epoch FROM clock_timestamp())"
    for_update = " FOR NO KEY UPDATE"
    vector_table = "shape BIGINT PRIMARY KEY, vector vector({width}) STORAGE PLAIN NOT NULL"
    vector_bytes = "substr(vector_send(vector), 5)"
    vector_dtype = ">f4"
    id_matches = "id ~ ?"

    def __init__(self, url: str) -> None:
        super().__init__()
        self._options: dict[str, Any] = _DEFAULTS | _parse(url)

    def connect(self) -> psycopg.Connection:
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
        connection.execute(_SETTINGS)
        return connection

    def explain(self, error: psycopg.Error) -> Exception:
        cause = str(error).partition("\n")[0]
        if isinstance(error, errors.DiskFull):
            return FullError(
                "The database's disk is full. Nothing stored before is lost. Free some space, and "
                "send the request again."
            )
        if isinstance(error, errors.UndefinedTable) and "vectors_" in cause:
            return StaleError("The collection has just changed. Send the request again.")
        away = psycopg.OperationalError | errors.IdleInTransactionSessionTimeout
        if isinstance(error, away | errors.ReadOnlySqlTransaction | errors.UndefinedTable):
            return UnavailableError(
                f"The database is away ({cause}). Try again in a moment; if it lasts, check the "
                "server that --database-url names."
            )
        unfit = errors.InsufficientPrivilege | errors.FeatureNotSupported | errors.DuplicateTable
        if isinstance(error, unfit | errors.InvalidSchemaName | errors.UndefinedFile):
            return UnavailableError(
                f"The database refuses ({cause}). anypose needs one of its own, with the extension "
                "`vector`, and a user who may create tables."
            )
        return error

    def encode(self, vector: np.ndarray) -> str:
        return to_json(vector.tolist()).decode()

    def pattern(self, choices: list[str]) -> str:
        return "".join(f"[{each}]" if len(each) > 1 else re.escape(each) for each in choices)

    def lock_catalogue(self, transaction: Transaction) -> None:
        transaction.run(f"SELECT pg_advisory_xact_lock({LOCKS}, 0)")

    def be_impatient(self, transaction: Transaction) -> None:
        transaction.run("SET LOCAL lock_timeout = '1s'")

    def migrate(self) -> None:
        with self.writing() as transaction:
            if int(transaction.value("SHOW server_version_num")) < 160000:
                raise SetupError("The database is older than PostgreSQL 16. Upgrade it.")
            self.lock_catalogue(transaction)
            transaction.run("CREATE EXTENSION IF NOT EXISTS vector")
        super().migrate()


def _parse(url: str) -> dict[str, Any]:
    """libpq quotes what it cannot parse, and takes part of an unescaped password for the host."""
    try:
        options = conninfo_to_dict(url)
    except psycopg.Error, UnicodeError:
        options = {}
    place = f"{options.get('host')} {options.get('dbname')}"
    if not options or "@" in place or not re.fullmatch(r"[\d,]*", str(options.get("port", ""))):
        raise SetupError(
            "The database URL is not understood. Write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
            "with any `@`, `/`, `%` or space in the password percent-encoded."
        )
    return options
