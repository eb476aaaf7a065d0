import pytest

from tests.lab.tuning import settings_env
from tests.support.launcher import Launcher


@pytest.fixture(scope="module")
def _worker(django_db_setup, tmp_path_factory):
    with Launcher(tmp_path_factory.mktemp("operating")) as launcher:
        env = settings_env(LEASE=5) | {"TEST_SPANS": str(launcher.directory / "spans")}
        include = "--include=tests.operating.sagas,tests.operating.spans,tests.messaging.sagas"
        yield launcher.worker(env=env, concurrency=3, args=[include])


@pytest.fixture
def worker(_worker, transactional_db):
    return _worker
