"""How pytest-xdist shares the tests out: whole files, the slowest first."""

from contextlib import suppress
from threading import Thread

import pytest

from orchestrator.local import ServiceError, programs
from tests.support.browser import require_chromium

# A long file that started late would run on alone at the end.
FIRST = (
    "tests/core/test_guarantees.py",
    "tests/chaos/test_run.py",
    "tests/shop/test_demo.py",
    "tests/adoption/",
    "tests/faults/",
    "tests/choreography/",
    "tests/features/",
)
LAST = (
    "tests/browser/",
    "tests/engine/",
    "tests/api/",
    "tests/payment/",
    "tests/processes/",
    "tests/core/",
)
TURNS = (*FIRST, None, *LAST)


def is_controller(config):
    """True in the process that only hands tests to others."""
    return bool(config.getoption("numprocesses", None)) and not config.option.collectonly


def install_programs():
    """Once, before the processes start: a package manager takes one installation at a time."""
    programs.require(programs.POSTGRES)
    programs.require(programs.REDIS)
    Thread(target=_install_browser).start()  # its tests come late


def _install_browser():
    with suppress(ServiceError):  # the tests that need it will say so
        require_chromium()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=_turn)


def _turn(item):
    # A directory's files stay together, so that they can share its Celery workers.
    listed = next(filter(item.nodeid.startswith, FIRST + LAST), None)
    return TURNS.index(listed), item.path
