"""Each test process has its own Postgres and Redis. docs/development.md lists the fixtures."""

import gc
import os
import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path

import django
import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import connections
from django.test import TransactionTestCase

from orchestrator import local
from tests.support import environment, parallel
from tests.support.browser import browser  # noqa: F401
from tests.support.launcher import Launcher, end_test

SERVICES = pytest.StashKey[local.Services]()
LOG_LINES_ON_FAILURE = 80


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    # One more than the cores fills the waits. Any more only add polling and slow each test.
    return min((os.cpu_count() or 1) + 1, 8)


def pytest_configure(config):
    if config.option.help or config.option.version:
        return
    if settings.configured:
        # Those settings name somebody's own databases, and the tests empty every table.
        raise pytest.UsageError(
            "The tests choose their own settings: unset DJANGO_SETTINGS_MODULE and leave out --ds."
        )
    # Without cached byte code, each of the many child processes compiles the project anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # A shell's background job ignores Ctrl-C, and so would every program that a test interrupts.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    config.pluginmanager.register(parallel)
    try:
        if parallel.is_controller(config):
            parallel.install_programs()
        else:
            _start_services(config)
    except local.ServiceError as error:
        raise pytest.UsageError(str(error)) from error


def _start_services(config):
    gc.set_threshold(50_000)  # as in the child processes
    stack = ExitStack()
    config.add_cleanup(stack.close)
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sagas-test-")))
    config.stash[SERVICES] = stack.enter_context(local.services(directory, environ={}))
    environment.point_at(config.stash[SERVICES])
    django.setup()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        fixtures = (getattr(item, "funcargs", None) or {}).values()
        for launcher in (value for value in fixtures if isinstance(value, Launcher)):
            for process in launcher.processes:
                tail = process.output().splitlines()[-LOG_LINES_ON_FAILURE:]
                report.sections.append((str(process.log), "\n".join(tail)))
    return report


@pytest.fixture(scope="session")
def services(pytestconfig):
    return pytestconfig.stash[SERVICES]


@pytest.fixture(scope="session")
def django_db_setup(services, django_test_environment, django_db_blocker):
    """Replaces pytest-django's, which renames the databases in this process alone."""
    with django_db_blocker.unblock():
        for alias in connections:
            call_command("migrate", database=alias, run_syncdb=True, verbosity=0)
        connections.close_all()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "databases", "__all__")
        patch.setattr(TransactionTestCase, "_fixture_teardown", lambda case: end_test(services))
        # New connections would cost several times the cleaning, which resets the old ones.
        patch.setattr(TransactionTestCase, "_should_reload_connections", lambda case: False)
        yield


@pytest.fixture
def launcher(transactional_db, tmp_path):
    with Launcher(tmp_path) as launcher:
        yield launcher


@pytest.fixture(scope="module")
def module_launcher(django_db_setup, tmp_path_factory):
    with Launcher(tmp_path_factory.mktemp("processes")) as launcher:
        yield launcher


@pytest.fixture
def start_worker(launcher):
    return launcher.worker


@pytest.fixture(scope="module")
def start_module_worker(module_launcher):
    """For module-scoped fixtures. Their tests need `django_db(transaction=True)`."""
    return module_launcher.worker


@pytest.fixture
def start_beat(launcher):
    return launcher.beat
