import pytest

from anypose.service.engine import forking


@pytest.fixture(scope="session", autouse=True)
def _workers_as_in_a_service(_own_environment):
    forking.start(with_kernels=True)
