import pytest

from tests.lab.tuning import settings_env
from tests.support.launcher import Launcher

MODULES = [
    "commands.sagas",
    "operating.sagas",
    "messaging.services",
    *(f"features.sagas.{name}" for name in ("shapes", "old_release", "new_release")),
]


@pytest.fixture(scope="module")
def _worker(django_db_setup, tmp_path_factory):
    with Launcher(tmp_path_factory.mktemp("commands")) as launcher:
        include = f"--include={','.join(f'tests.{module}' for module in MODULES)}"
        yield launcher.worker(env=settings_env(LEASE=5), pool="threads", args=[include])


@pytest.fixture
def worker(_worker, transactional_db):
    return _worker


@pytest.fixture(autouse=True)
def _operator(monkeypatch):
    monkeypatch.setenv("LOGNAME", "on_call")
    monkeypatch.delenv("SUDO_USER", raising=False)
