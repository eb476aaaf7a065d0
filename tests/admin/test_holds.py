"""The pages and commands offer what each hold lists, and say what a person did."""

import html
import re
from datetime import timedelta

import pytest

from orchestrator import Callback, Rejected, Saga, child, pivot, retriable, sleep, step
from orchestrator.api.operations import backlog, finding, health, overview, versions
from orchestrator.api.operations.inspection import inspect
from orchestrator.models import Incident, SagaRun, StepRun
from orchestrator.store import incidents, lateness
from orchestrator.sweeps.marks import clear_orphaned_marks
from tests.admin.pages import (
    SAGAS,
    confirm,
    nodes,
    page_of,
    part,
    preview,
    rows,
    staff,
    told,
    words,
)
from tests.books.conftest import _forget_sagas_defined_in_the_test, provider  # noqa: F401
from tests.books.provider import capturing, charging, held, shipping
from tests.commands.tools import manage
from tests.lab.models import Seat

pytestmark = pytest.mark.django_db(databases="__all__")
# ruff: noqa: F811

HOUR = timedelta(hours=1)


def buttons(client, run):
    """The answers that its page offers, and where each leads."""
    card = re.search(r'id="saga-holds".*?</section>', client.get(page_of(run)).text, re.DOTALL)
    links = re.findall(r'<a class="saga-button[^>]*href="([^"]+)">([^<]+)', card[0])
    return {label: html.unescape(address) for address, label in links}


def press(client, run, label):
    return told(confirm(client, client.get(buttons(client, run)[label])))


def unconfirmed(sagas, provider):
    run = charging(provider.time_out, provider.refund, answers=False).start({}, key="k")
    sagas.advance(minutes=1)
    assert held(run) == [("unconfirmed", "refund")]
    return run


def watching(sagas, provider):
    run = charging(provider.time_out, provider.refund).start({}, key="k")
    sagas.advance(hours=2)
    assert run.refresh().status == "compensated"
    return run


def held_back(sagas, provider):
    base = shipping(provider)

    class Deliver(base):
        name = "deliver"

        @retriable(external=True, remedies=base.ship)
        def refund(self) -> None:
            raise Rejected("closed")

    run = Deliver.start({}, key="k")
    sagas.run()
    provider.refuse()
    sagas.run()
    provider.report()
    sagas.run()
    return run


def two_failed_items(sagas):
    class Labels(Saga):
        name = "labels"

        @pivot(db="default")
        def confirm(self) -> None: ...

        @retriable(db="default", for_each=lambda self: [1, 2], concurrency=2)
        def label(self, parcel: int) -> str:
            raise Rejected("unconfirmed")

    return sagas.finish(Labels.start({}, key="k"))


def test_an_unconfirmed_action_is_listed_everywhere(sagas, provider, admin_client):
    run = unconfirmed(sagas, provider)
    two_failed_items(sagas)  # its own error code must not pass for the hold

    (listed,) = rows(admin_client.get(SAGAS, {"status": "unconfirmed"}))
    assert listed[1:3] == ["charge v1", "compensated unconfirmed"]
    dashboard = admin_client.get("/admin/orchestrator/dashboard/")
    assert "1 with an unconfirmed action" in part(dashboard, "saga-attention")
    (record,) = manage("saga_list", "--status", "unconfirmed", "--json").records
    assert (record["id"], record["unconfirmed"]) == (str(run.id), True)
    assert record["ended_at"]
    assert lateness.needing_a_person()["charge"] == 1
    found = [(each.kind, each.subject) for each in health.problems(overdue_after=HOUR)]
    assert ("needs_person", "charge") in found
    incidents.find_in_sagas()
    assert Incident.objects.get(saga_id=run.id).kind == "needs_person"


def test_a_dismissal_is_shown_as_that(sagas, provider, admin_client):
    run = unconfirmed(sagas, provider)
    assert list(buttons(admin_client, run)) == ["Dismiss", "Not done"]

    press(admin_client, run, "Dismiss")
    sagas.run()

    page = admin_client.get(page_of(run))
    assert nodes(page) == {"charge": "in doubt, dismissed"}
    assert ["undo of charge", "dismissed"] in [row[:2] for row in rows(page, "saga-steps")]
    assert not finding.matching(status="unconfirmed").exists()


def test_each_answer_takes_its_permission(sagas, provider, client):
    run = sagas.finish(capturing(provider).start({}, key="k"))
    offered = {}
    for permission in ("retry_saga", "settle_step", "mark_undone"):
        client.force_login(staff(permission, permission))
        offered[permission] = list(buttons(client, run))

    assert offered == {
        "retry_saga": ["Retry"],
        "settle_step": ["Done", "Not done"],
        "mark_undone": [],
    }


def test_a_page_or_preview_that_is_out_of_date_answers_nothing(sagas, admin_client):
    run = two_failed_items(sagas)
    link, previewed = buttons(admin_client, run)["Not done"], preview(admin_client, "retry", run)
    run.retry()
    numbers = [hold.number for hold in sagas.finish(run).holds()]

    assert "It has no hold" in words(admin_client.get(link).text)
    assert "changed since the preview" in told(confirm(admin_client, previewed))[0]
    assert [hold.number for hold in sagas.finish(run).holds()] == numbers


def test_a_holds_retry_leaves_the_others_alone(sagas, admin_client):
    run = two_failed_items(sagas)
    before = {hold.number for hold in run.holds()}

    press(admin_client, run, "Retry")

    assert len(before & {hold.number for hold in sagas.finish(run).holds()}) == 1


def test_one_result_does_not_answer_several_items(sagas, admin_client):
    run = two_failed_items(sagas)
    given = {"step": "label", "outcome": "done", "result": '"by hand"'}

    assert "Name the item" in words(preview(admin_client, "settle", run, **given).text)
    for item in (0, 1):
        confirm(admin_client, preview(admin_client, "settle", run, item=item, **given))
        sagas.run()

    assert run.refresh().status == "completed"
    label = inspect(run.id).graph.nodes[-1]
    assert (label.state, str(label.items)) == ("done_by_hand", "0 of 2 done, 2 done by hand")


@pytest.mark.parametrize("hold", ["", "x", "1.5"])
def test_a_holds_number_must_be_one(sagas, admin_client, hold):
    assert preview(admin_client, "retry", two_failed_items(sagas), hold=hold).status_code == 400


def test_a_remedy_is_declined_after_the_late_success_is_dismissed(sagas, provider, admin_client):
    run = held_back(sagas, provider)
    assert list(buttons(admin_client, run)) == ["Dismiss"]
    press(admin_client, run, "Dismiss")
    sagas.run()
    assert list(buttons(admin_client, run)) == ["Retry", "Decline"]

    press(admin_client, run, "Decline")

    assert sagas.finish(run).status == "completed"
    assert nodes(admin_client.get(page_of(run)))["refund"] == "declined"


@pytest.mark.parametrize("flags", [("--dismiss", "--decline"), ("--done", "--done")])
def test_the_command_dismisses_and_declines(sagas, provider, flags):
    run = held_back(sagas, provider)
    assert manage("saga_resolve", "k", "ship", "--decline").code == 1

    for name, flag in zip(("ship", "refund"), flags, strict=True):
        assert manage("saga_resolve", "k", name, flag).code == 0
        sagas.run()

    assert "refund was declined by a person" in run.timeline()


def test_the_command_answers_a_hold_by_the_number_that_it_showed(sagas, provider):
    run = unconfirmed(sagas, provider)
    (hold,) = manage("saga_show", "k", "--json").records[0]["holds"]
    assert (hold["kind"], hold["answers"]) == ("unconfirmed", ["dismiss", "not_done"])
    assert hold["way_out"] in manage("saga_show", "k").out
    answer = ("saga_resolve", "k", "--hold", hold["number"], "--not-done")

    assert manage("saga_resolve", "k", "refund", *answer[2:]).code == 2
    assert manage(*answer).code == 0
    sagas.advance(minutes=1)
    stale = manage(*answer)

    assert (stale.code, len(provider.answers)) == (1, 2)
    assert f"no hold {hold['number']}" in stale.out
    assert held(run) == [("unconfirmed", "refund")]


def test_holds_are_shown_when_the_class_has_gone(sagas, provider, admin_client):
    run = unconfirmed(sagas, provider)
    SagaRun.objects.update(shape=1)

    assert held(run) == [("unconfirmed", "undo of charge")]
    assert "Look for the key" in part(admin_client.get(page_of(run)), "saga-holds")
    assert buttons(admin_client, run) == {}
    assert manage("saga_show", "k").code == 0


def test_a_saga_that_keeps_watch_has_ended(sagas, provider, admin_client):
    run = watching(sagas, provider)
    seat = Seat.objects.create(pending_for=run.id)
    StepRun.objects.filter(status="ready").update(since=inspect(run.id).started_at - 24 * HOUR)

    page = admin_client.get(page_of(run))
    assert re.search(r"keeps watch on charge until \d{4}.*, in 2\d h", part(page, "saga-next"))
    assert nodes(page) == {"charge": "failed, undo found nothing, watched"}
    incidents.find_in_sagas()
    assert not Incident.objects.exists()
    assert (overview.piles(), list(backlog.open_steps())) == ([], [])
    clear_orphaned_marks()
    seat.refresh_from_db()
    assert seat.pending_for is None
    assert [use.unfinished for use in versions.survey() if use.name == "charge"] == [1]


def test_the_watch_does_not_move_the_time_of_ending(sagas, provider):
    run = watching(sagas, provider)
    seen = inspect(run.id)
    ended = seen.ended_at
    assert ended - seen.started_at < timedelta(minutes=1)
    assert [finding.matching(ended_within=n * HOUR).count() for n in (1, 3)] == [0, 1]

    sagas.advance(hours=23)

    assert SagaRun.objects.get().ended_at is not None
    assert inspect(run.id).ended_at == ended
    assert [finding.matching(ended_within=n * HOUR).count() for n in (3, 26)] == [0, 1]


def test_a_halted_family_is_explained_and_neither_paused_nor_stuck(sagas, provider, admin_client):
    class Reserving(Saga):
        name = "reserving"

        @step(external=True, for_each=lambda self: [1], partial=True, no_undo=True)
        def reserve(self, line: int) -> Callback[str]:
            return provider.accept(self)

    class Order(Saga):
        name = "order"

        @child(Reserving)
        def goods(self) -> dict:
            return {}

        cooling_off = sleep(HOUR, after=[goods])

        @step(db="default", no_undo=True, after=[goods])
        def note(self) -> None: ...

    run = Order.start({}, key="k")
    sagas.fail(Order.note, times=None)
    sagas.run()
    provider.refuse()
    sagas.advance(seconds=0.01)
    provider.report()
    sagas.advance(hours=2)

    kinds = {each.step: each.kind for each in inspect(run.id).outlook}
    assert kinds == {"goods": "parked", "cooling_off": "halted", "note": "halted"}
    assert buttons(admin_client, run) == {}
    steps = admin_client.get("/admin/orchestrator/dashboard/steps/", {"status": "held"})
    assert "by a late success in its family" in words(steps.text)
    incidents.find_in_sagas()
    assert not finding.matching(status="stuck")
    assert not finding.matching(status="paused")
