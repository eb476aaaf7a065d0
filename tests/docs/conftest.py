import inspect
import sys
from contextlib import contextmanager

import pytest
from django.apps import apps
from django.db import connection

from orchestrator import Flow, Run, Saga
from orchestrator.authoring import events, participants, registry, subscribers
from orchestrator.conf import Options
from tests.docs import world
from tests.docs.pages import Page
from tests.payment.fixtures import gateway, gateway_server  # noqa: F401


def _forget_definitions():
    registry._forget(setting="SAGAS")
    subscribers.known.cache_clear()
    participants.known.cache_clear()


@pytest.fixture
def page(db):
    """`with page(name) as it:` fails at its end unless all of that page's code has been run.

    The project's own sagas and subscribers are hidden meanwhile, unless `in_shop`.
    """

    @contextmanager
    def open_page(name, *, in_shop=False):
        models = set(apps.all_models["lab"])
        try:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(events, "_types", dict(events._types))
                for module in () if in_shop else (registry, subscribers, participants):
                    patch.setattr(module, "_classes", {})
                _forget_definitions()
                it = Page(name, world.names())
                patch.setitem(sys.modules, it.__name__, it)
                yield it
                assert it.leftovers() + _faults(it) == []
                Options.model_validate(vars(it).get("SAGAS", {}))
        finally:
            _forget_definitions()
            for model in set(apps.all_models["lab"]) - models:
                del apps.all_models["lab"][model]
            apps.clear_cache()

    return open_page


def _faults(it):
    faults = []
    for found in registry.definitions():
        cls = found.saga
        if cls.__module__ == it.__name__ and issubclass(cls, Saga | Flow):
            faults += found.problems + found.warnings
            if not any(run.ended and run.version == cls.version for run in cls.runs()):
                faults.append(f"No run of {cls.__name__} has ended.")
    return faults


@pytest.fixture
def create_table(db):
    def create(model):
        with connection.schema_editor() as editor:
            editor.create_model(model)

    return create


@pytest.fixture
def waiting(sagas, monkeypatch):
    """Lets an example call `run.wait()`: the simulation does the workers' part meanwhile."""
    signature = inspect.signature(Run.wait)

    def wait(run, *arguments, **options):
        signature.bind(run, *arguments, **options)
        return sagas.finish(run)

    monkeypatch.setattr(Run, "wait", wait)
