"""Mending stopped sagas, and saga_verify."""

from dataclasses import replace

import pytest
from django.db import connection, transaction

from orchestrator import publish
from orchestrator.api.operations import selecting
from orchestrator.core.values import STOPPED
from orchestrator.execution import starts
from tests.commands.sagas import Family
from tests.commands.tools import bill, manage, texts
from tests.features import tools as features
from tests.features.sagas import new_release, old_release, shapes
from tests.lab.sagas import Checkout, Local, Locking
from tests.lab.script import effects, trace
from tests.lab.tools import finish, start
from tests.messaging.services import Broke, Opened, Parcel
from tests.operating.sagas import Card, Private
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("worker")


def test_from_a_failed_order_to_its_retry():
    run = finish(start(Checkout, key="order:42", ship=["reject", "apply"]))

    assert "needs_person  checkout" in manage("saga_health").out
    assert "no at ship" in manage("saga_list", "--status=needs_person").out
    assert "Failure at ship:\n  no: ship says no" in manage("saga_show", "42").out
    assert manage("saga_retry", "--status=failed", "--reason=fixed").code == 0

    assert finish(run).status == "completed"
    assert "retry requested by on_call: fixed" in texts(run)
    assert manage("saga_retry", "order:42").code == 1


def test_settling_a_pivot_in_doubt():
    paid, unpaid = map(finish, [start(Checkout, key=k, capture="error") for k in ("paid", "not")])

    for bad in (["capture"], ["capture", "--result=5"], ["ship", '--result="ch_1"']):
        assert manage("saga_resolve", "paid", *bad, "--done").code == 1
    assert manage("saga_resolve", "paid", "capture", "--done", '--result="ch_1"').code == 0
    assert manage("saga_resolve", "not", "capture", "--not-done").code == 0

    assert (finish(paid).status, paid.result(Checkout.capture)) == ("completed", "ch_1")
    assert finish(unpaid).status == "compensated"
    assert manage("saga_verify").code == 0


def test_an_undo_done_by_hand_is_not_run_again():
    run = finish(start(Local, c="reject", undo_b="reject"))
    shown = manage("saga_show", "k").out
    assert "c says no" in shown.partition("Undo failure at b:")[0]

    assert "'undo_b' (the undo of 'b')" in manage("saga_resolve", "k", "b", "--done").out
    assert manage("saga_resolve", "k", "undo_b", "--done").code == 0

    assert finish(run).status == "compensated"
    assert (trace("k").count("undo_b"), effects("k")) == (1, ["a", "b", "undo_a"])


def test_secrets_stay_out_of_errors_and_results():
    finish(Private.start(Card("4242424242424242", "Jo"), key="k"))

    shown = manage("saga_show", "k", "--payloads", "--full").out

    assert "Traceback" in shown
    assert "4242424242424242" not in shown
    assert "tok_hidden" not in shown


DAMAGE = {
    "UPDATE orchestrator_saga SET status = 'completed'": "status = completed",
    "UPDATE orchestrator_saga SET failure_code = ''": "failure_code",
    "UPDATE orchestrator_saga SET ended_at = now()": "ended = True",
    "UPDATE orchestrator_saga SET wake_at = now()": "wake",
    "UPDATE orchestrator_saga SET revision = 1": "revision = 1",
    "UPDATE orchestrator_saga SET state = replace(state, 'retry', 'done')": "history in: holds",
    "UPDATE orchestrator_saga SET state = left(state, 20)": "state cannot be read",
    "UPDATE orchestrator_step SET status = 'ready'": "has status = ready",
    "UPDATE orchestrator_step SET queue = 'elsewhere'": "has queue = elsewhere",
    "UPDATE orchestrator_step SET job = job || 'x'": "is not in the history",
    "DELETE FROM orchestrator_step": "is missing",
    "DELETE FROM orchestrator_history": "no history",
    "UPDATE orchestrator_history SET revision = revision + 1000": "gap",
    "UPDATE orchestrator_history SET events = left(events, 9)": "cannot be replayed",
    "UPDATE orchestrator_history SET events = replace(events, 'says no', 'x')": "in: ledger",
}


def test_verify_finds_planted_damage():
    run, _ = map(finish, [start(Checkout, key=key, ship="reject") for key in ("damaged", "sound")])
    assert manage("saga_verify") == (0, "Checked 2 sagas: 0 damaged.\n", "")

    for statement, words in DAMAGE.items():
        with transaction.atomic(), connection.cursor() as cursor:
            column = "id" if "orchestrator_saga" in statement else "saga_id"
            cursor.execute(f"{statement} WHERE {column} = %s", [run.id])
            result = manage("saga_verify", "--json")
            transaction.set_rollback(True)

        *faults, total = result.records
        assert (result.code, total) == (1, {"checked": 2, "damaged": 1}), statement
        assert {fault["key"] for fault in faults} == {"damaged"}
        assert any(words in fault["fault"] for fault in faults), (statement, faults)


def test_verify_raises_no_false_alarm_while_workers_run():
    bill("waiting")
    for event in (Opened(), Broke("torn", "")):
        publish(event, key="flow")
    runs = [
        start(Local, key="retried", b=["error", "again", "apply"]),
        start(Family, key="parent", c="reject"),
        *(start(Checkout, key=step, **{step: "error"}) for step in ("authorize", "capture")),
        *(start(Locking, key=f"locking:{number}", locks=["shared"]) for number in range(3)),
        features.start(shapes.SomeLines, items=["a", "b", "c"], b="error", last="reject"),
        features.start(shapes.Remedied, ship="error"),
        features.start(shapes.Optimistic, size=1, locks=["shared"]),
    ]
    passes = 0

    while any(run.refresh().status not in STOPPED for run in runs):
        result = manage("saga_verify")
        assert result.code == 0, result.out
        passes += 1

    assert passes > 1
    wait_until(lambda: Parcel.counts()["compensating"])
    assert manage("saga_verify").out == "Checked 13 sagas: 0 damaged.\n"
    assert "lab.flow.broke" in manage("saga_graph", "flow").out
    assert "torn" in manage("saga_show", "flow", "--payloads").out
    assert "\nChildren:\n" in manage("saga_show", "parent").out


def test_an_upgrade_is_signed_and_leaves_a_sound_saga():
    old = selecting.definition("features.loan", 1)
    stored = old.input.dump(features.order(), what="The input")
    starts.create(starts.draft(old, "k", stored, priority=0, deadline=None))
    run = features.waiting(old_release.Loan.get("k"), "signed")

    (record,) = manage("saga_upgrade", "features.loan", "--from=1", "--json").records

    assert (record["key"], record["version"]) == ("k", new_release.Loan.version)
    assert "upgrade to v2 requested by on_call" in texts(run)
    assert manage("saga_verify").code == 0


def test_a_mapping_that_fails_is_named_without_the_values_in_its_error(monkeypatch):
    old = selecting.definition("features.loan", 1)
    stored = old.input.dump(features.order(label="4242"), what="The input")
    starts.create(starts.draft(old, "k", stored, priority=0, deadline=None))
    features.waiting(old_release.Loan.get("k"), "signed")
    (mapping,) = new_release.Loan.upgrades
    failing = replace(mapping, input=lambda order: {}[f"card {order.label}"])
    monkeypatch.setattr(new_release.Loan, "upgrades", (failing,))

    result = manage("saga_upgrade", "features.loan", "--key=k", "--json")

    assert result.code == 1
    assert result.records[0]["error"].startswith(f"KeyError in <lambda> ({__file__}:")
    assert "card 4242" not in result.out + result.err


def test_a_lock_names_its_holder():
    finish(start(Locking, key="holder", locks=["sku:1"], pause="reject", undo_first="reject"))
    start(Locking, key="waiter", locks=["sku:1"])

    shown = wait_until(lambda: manage("saga_show", "waiter").out.partition("Locks:")[2])

    assert shown.splitlines()[2].split() == ["sku:1", "awaited", "locks", "locking", "holder"]
