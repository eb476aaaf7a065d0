import pytest

from tests.lab.tuning import settings_env
from tests.support.launcher import Launcher

MODULES = (
    "tests.features.sagas.children",
    "tests.features.sagas.protection",
    "tests.features.sagas.shapes",
    "tests.features.sagas.waits",
    "tests.messaging.sagas",
    "tests.operating.sagas",
)


@pytest.fixture(scope="module")
def _module_worker(django_db_setup, tmp_path_factory):
    with Launcher(tmp_path_factory.mktemp("admin")) as launcher:
        env = settings_env(LEASE=20, SWEEP_INTERVAL=0.1)
        yield launcher.worker(env=env, args=[f"--include={','.join(MODULES)}"])


@pytest.fixture
def worker(_module_worker, transactional_db):
    return _module_worker
