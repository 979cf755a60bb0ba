"""The two stores: each is a database with the index that suits it."""

from pathlib import Path

from .index.inverted_lists import EXACT_UP_TO
from .store.store import Store


def embedded_store(folder: Path, exact_up_to: int = EXACT_UP_TO) -> Store:
    from .index.faiss_index import FaissIndex
    from .store.sqlite import Sqlite

    database = Sqlite(folder)
    return Store(database, FaissIndex(database, exact_up_to))


def shared_store(url: str, exact_up_to: int = EXACT_UP_TO) -> Store:
    from .index.pgvector_index import PgvectorIndex
    from .store.postgres import Postgres

    database = Postgres(url)
    return Store(database, PgvectorIndex(database, exact_up_to))
