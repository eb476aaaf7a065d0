import json
from io import StringIO

import pytest
from django.core.management import call_command

from orchestrator.models import ChildLock, LockRequest, SemanticLock
from tests.admin.pages import LOCKS, page_of, part, words
from tests.features.sagas.children import Crossing, Crossings, Withdrawals
from tests.features.tools import all_names, start, waiting
from tests.lab.tools import finish
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("workers")


def family(*items, key="k", **given):
    run = start(Crossings, key=key, items=list(items), **given)
    wait_until(lambda: len(run.children()) == len(items))
    return run, [waiting(child) for child in run.children()]


def go(*runs):
    for run in runs:
        run.signal("go")


def queues(run):
    wait_until(LockRequest.objects.filter(saga_id=run.id).exists)


def outcomes(*runs):
    return [finish(run).failure.code if finish(run).failure else run.status for run in runs]


def shown(run):
    call_command("saga_show", str(run.id), "--json", stdout=(out := StringIO()))
    return [(x["resource"], x["state"], x["holder"]) for x in json.loads(out.getvalue())["locks"]]


@pytest.mark.parametrize("parents_locks", [[], ["account:1"]])
def test_parallel_children_cannot_overdraw_an_account(parents_locks):
    run = finish(start(Withdrawals, locks=parents_locks))

    assert (all_names().count("debit"), run.failure.code) == (1, "funds")
    assert not SemanticLock.objects.exists()
    assert not ChildLock.objects.exists()


def test_a_parents_later_step_waits_for_its_child_and_all_can_see_why(admin_client):
    run, [child] = family("xy", later_locks=["x"])
    go(run)
    queues(run)

    holder = f"features.crossing {child.key}"
    assert shown(run) == [("x", "awaited", holder), ("x", "held", holder)]
    assert shown(child) == [("x", "held", None)]
    assert f"until {holder} has ended" in part(admin_client.get(page_of(run)), "saga-next")
    assert "x k features.crossing waiting k features.crossings" in words(
        admin_client.get(LOCKS).text
    )
    go(child)
    assert outcomes(run) == ["completed"]
    assert all_names() == ["begin", "cross_xy", "own"]
    assert shown(child) == []


def test_siblings_in_a_cycle_lose_one_and_its_lock_goes_to_the_other():
    run, children = family("xy", "yx")

    go(run, *children)

    assert sorted(outcomes(*children)) == ["completed", "deadlock"]
    assert outcomes(run) == ["completed"]


def test_a_cycle_through_a_finished_childs_lock_and_another_family_is_broken():
    run, [finished, asker] = family("xx", "zy")
    go(finished)
    finish(finished)
    stranger = waiting(start(Crossing, key="stranger", locks=["y"], later_locks=["x"]), "go")
    go(stranger)
    queues(stranger)
    assert shown(stranger)[0] == ("x", "awaited", "features.crossings k")

    go(asker, run)

    assert outcomes(stranger, asker, run) == ["deadlock", "completed", "completed"]


def test_a_child_whose_missing_lock_another_saga_took_is_undone():
    run, [child] = family("xy")
    SemanticLock.objects.update(saga_id=(thief := waiting(start(Crossing, key="t"), "go")).id)

    call_command("saga_reconcile")

    assert outcomes(child) == ["lock_lost"]
    go(run, thief)
    assert outcomes(run, thief) == ["completed", "completed"]
