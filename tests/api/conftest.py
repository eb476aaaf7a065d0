import pytest

from orchestrator.authoring import registry
from tests.lab.tuning import settings_env
from tests.support.launcher import Launcher


@pytest.fixture(autouse=True)
def _forget_sagas_defined_in_the_test(monkeypatch):
    defined, register = {}, registry.register

    def noting(saga):
        register(saga)
        defined[saga.name, saga.version] = saga

    monkeypatch.setattr(registry, "register", noting)
    yield
    for saga in defined.values():
        registry.unregister(saga)


@pytest.fixture(scope="module")
def _module_worker(django_db_setup, tmp_path_factory):
    with Launcher(tmp_path_factory.mktemp("api")) as launcher:
        yield launcher.worker(env=settings_env(LEASE=5), args=["--include=tests.api.starter"])


@pytest.fixture
def worker(_module_worker, transactional_db):
    return _module_worker
