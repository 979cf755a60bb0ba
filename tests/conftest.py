import os

import pytest
from hypothesis import settings

# The tests' networks are tiny, and on a busy machine more threads only wait for each other.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """Neither read the settings of whoever runs the tests, nor write to their data folder."""
    with pytest.MonkeyPatch.context() as patch:
        for name in os.environ:
            if name.startswith("ANYPOSE_"):
                patch.delenv(name)
        patch.setenv("ANYPOSE_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _workers_share_their_kernels(_own_environment):
    """As a service's do. Otherwise every worker of every test would load them anew."""
    from anypose.service.engine import forking

    forking.CONTEXT.set_forkserver_preload(["anypose.service.engine.preload"])


@pytest.fixture(scope="session")
def model():
    from anypose.model import load

    return load(device="cpu")


@pytest.fixture(scope="session")
def postgres():
    from postgres import programs, running_postgres

    if not programs():
        pytest.skip("PostgreSQL with pgvector is not installed")
    with running_postgres() as server:
        yield server
