"""The `sagas` fixture. pytest loads this in every project, so it imports the kit only on use."""

from collections.abc import Generator, Iterator
from typing import Any

import pytest


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        manager = getattr(item, "_fixtureinfo", None)
        used = manager.name2fixturedefs.get("sagas", ()) if manager else ()
        if (
            used
            and used[-1].func.__module__ == __name__
            and not item.get_closest_marker("django_db")
        ):
            item.add_marker(pytest.mark.django_db(databases="__all__"))


@pytest.fixture
def sagas(db: None) -> Iterator[Any]:
    """An `orchestrator.testing.Simulation`. It needs pytest-django."""
    from orchestrator.testing import Simulation

    with Simulation() as simulation:
        yield simulation


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, Any]:
    report = yield
    simulation = (getattr(item, "funcargs", None) or {}).get("sagas")
    if report.failed and report.when == "call" and type(simulation).__name__ == "Simulation":
        report.sections.append(("saga timelines", simulation.report()))  # type: ignore[union-attr]
    return report
