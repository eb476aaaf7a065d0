import pytest

from tests.lab.tuning import settings_env
from tests.support.launcher import Launcher


@pytest.fixture(scope="package")
def worker(django_db_setup, tmp_path_factory):
    with Launcher(tmp_path_factory.mktemp("processes")) as launcher:
        launcher.worker(concurrency=3, env=settings_env(LEASE=5))
        yield launcher


@pytest.fixture(autouse=True)
def _on_real_workers(worker, transactional_db):
    pass
