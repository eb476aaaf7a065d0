"""Databases that release 0848dc0 wrote open whole after `migrate`, and their sagas go on.

Only the scenarios that are selected get loaded, so `-k NAME` looks at one by itself.
"""

import json

import pytest

from tests.formats import rows
from tests.formats.scenarios import SCENARIOS
from tests.formats.upgrade import go_through
from tests.formats.world import SERVICE
from tests.support import cleaning

DUMP = rows.read_dump()
each_scenario = pytest.mark.parametrize("name", SCENARIOS)
each_with_sagas = pytest.mark.parametrize("name", [name for name in DUMP if DUMP[name]["shown"]])


@pytest.fixture(scope="module")
def upgrade(request, services, django_db_setup, django_db_blocker):
    tests = (item for item in request.session.items if item.path == request.path)
    selected = {test.callspec.params.get("name") for test in tests if hasattr(test, "callspec")}
    scenarios = [SCENARIOS[name] for name in SCENARIOS if name in selected]
    with django_db_blocker.unblock():
        try:
            return go_through(scenarios or list(SCENARIOS.values()), DUMP)
        finally:
            cleaning.clean(services)


def shown_by_the_release(name):
    return [seen for _, _, seen in DUMP[name]["shown"]]


@each_with_sagas
def test_it_reads_as_the_release_showed_it(upgrade, name):
    today = upgrade.scenarios[name].saw("runs at first")

    for then, now in zip(shown_by_the_release(name), today, strict=True):
        # The conversion may add to a history.
        assert now | {"history": now["history"][: len(then["history"])]} == then


@each_scenario
def test_it_goes_on_to_its_right_end(upgrade, name):
    scenario, today = SCENARIOS[name], upgrade.scenarios[name]

    today.saw("actions")

    assert today.saw("ending") == {
        "status": scenario.status,
        "books": scenario.books,
        "complaints": [],
        "unfinished": [],
        "late signals": [],
        "dead letters": [],
    }
    for then, now in zip(shown_by_the_release(name), today.saw("runs at last"), strict=True):
        assert now["history"][: len(then["history"])] == then["history"]


@each_with_sagas
def test_people_can_look_at_it_before_and_after(upgrade, name):
    today = upgrade.scenarios[name]

    for moment in ("at first", "at last"):
        for run, page in zip(
            today.saw(f"runs {moment}"), today.saw(f"pages {moment}"), strict=True
        ):
            code, html = page["admin"]
            assert code == 200
            assert run["id"] in html
            assert page["saga_show"] == (run["status"], len(run["history"]))
            assert bool(page["timeline"]) == bool(run["history"])


def test_the_admin_lists_them_before_and_after(upgrade):
    assert set(upgrade.lists) == {200}


def test_saga_verify_finds_no_damage_before_or_after(upgrade):
    stored = [run for name in upgrade.scenarios for run in shown_by_the_release(name)]
    unpruned = sum(bool(run["history"]) for run in stored)

    assert upgrade.damage["at first"].startswith(f"Checked {unpruned} saga")
    assert upgrade.damage["at first"].endswith(": 0 damaged.\n")
    assert upgrade.damage["at last"].endswith(": 0 damaged.\n"), upgrade.damage["at last"]


def stored(table, alias="default"):
    return [row for each in DUMP.values() for row in each["tables"][alias].get(table, ())]


def test_the_dump_has_every_scenario_status_and_kind_of_notice():
    assert list(DUMP) == list(SCENARIOS)
    assert len({row["status"] for row in stored("orchestrator_saga")}) == 8
    assert len({json.loads(row["trigger"])["kind"] for row in stored("orchestrator_notice")}) == 13
    assert len(stored("orchestrator_outbox", SERVICE)) >= 10
