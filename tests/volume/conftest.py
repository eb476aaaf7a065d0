import pytest

from tests.lab.tuning import settings_env
from tests.support.launcher import Launcher

INCLUDE = ["--include=tests.volume.sagas"]


@pytest.fixture(scope="module")
def worker(django_db_setup, tmp_path_factory):
    """With one slot, so that what starts together runs together."""
    with Launcher(tmp_path_factory.mktemp("volume")) as launcher:
        yield launcher.worker(concurrency=1, env=settings_env(LEASE=5), args=INCLUDE)
