from types import new_class

import pytest

from orchestrator import Saga
from orchestrator.authoring import registry
from tests.features.tuning import STEADY, loading
from tests.support.launcher import Launcher

MODULES = ("shapes", "children", "waits", "protection", "new_release")


@pytest.fixture(scope="package")
def _workers(django_db_setup, tmp_path_factory):
    with Launcher(tmp_path_factory.mktemp("features")) as launcher:
        launcher.worker(
            queues="celery,inventory", concurrency=3, env=STEADY, args=loading(*MODULES)
        )
        launcher.worker(queues="payment", concurrency=2, env=STEADY, args=loading(*MODULES))
        yield launcher


@pytest.fixture
def workers(_workers, transactional_db):
    """One worker on the default queue, and another on "payment"."""
    return _workers


@pytest.fixture
def defining():
    """Defines saga classes that are forgotten after the test."""
    defined = []

    def define(base=Saga, **members):
        defined.append(new_class("Trial", (base,), exec_body=lambda body: body.update(members)))
        return defined[-1]

    yield define
    for saga in defined:
        if any(definition.saga is saga for definition in registry.definitions()):
            registry.unregister(saga)
