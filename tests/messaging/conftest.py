import pytest

from orchestrator.authoring import participants, registry, subscribers
from tests.lab.tuning import settings_env
from tests.support.launcher import Launcher

BRISK = settings_env(LEASE=2, RESEND_AFTER=0.5, SETTLE=0.2, MAX_EVENT_DEPTH=10)
LOADING = ["--include=tests.messaging.services,tests.messaging.sagas"]


@pytest.fixture(scope="package")
def _workers(django_db_setup, tmp_path_factory):
    with Launcher(tmp_path_factory.mktemp("messaging")) as launcher:
        yield [launcher.worker(env=BRISK, args=LOADING) for _ in range(2)]


@pytest.fixture
def workers(_workers, transactional_db):
    """Two workers, and so two sweeping relays and four consumers."""
    return _workers


@pytest.fixture
def forgetting(monkeypatch, settings):
    """The classes that a test defines are forgotten after it."""
    for module in (registry, subscribers, participants):
        monkeypatch.setattr(module, "_classes", dict(module._classes))
    settings.SAGAS = {}  # changing it, here and at teardown, clears the saga registry's caches
    yield
    subscribers.known.cache_clear()
    participants.known.cache_clear()
