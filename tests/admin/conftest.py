import pytest

from tests.lab.tuning import settings_env
from tests.support.launcher import Launcher


@pytest.fixture(scope="module")
def _module_worker(django_db_setup, tmp_path_factory):
    with Launcher(tmp_path_factory.mktemp("admin")) as launcher:
        yield launcher.worker(env=settings_env(LEASE=5))


@pytest.fixture
def worker(_module_worker, transactional_db):
    return _module_worker
