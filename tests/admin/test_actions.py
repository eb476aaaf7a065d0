import html
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from threading import Barrier

import pytest
from django.db import connections
from django.test import Client

from orchestrator import Answer
from orchestrator.admin import acting, tickets
from orchestrator.admin.actions import ACTIONS
from orchestrator.api.operations import finding, operating
from orchestrator.core.records import Response
from orchestrator.core.values import Op
from orchestrator.models import Pause
from tests.admin.pages import (
    SAGAS,
    confirm,
    page_of,
    part,
    preview,
    rows,
    staff,
    ticket_of,
    told,
    words,
)
from tests.features import tools as features
from tests.features.sagas.waits import Instalments, Invoice, Repriced, Transfer
from tests.lab.sagas import Checkout, Local
from tests.lab.script import calls, trace
from tests.lab.tools import finish, kinds, start
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("worker")
PERMISSIONS = {name: action.permission or "change_group" for name, action in ACTIONS.items()}


@pytest.fixture
def do(client):
    """Acts as a user who has that action's permission and no other."""

    def act(action, *runs, **given):
        client.force_login(staff(f"{action} {len(users)}", PERMISSIONS[action]))
        users.append(action)
        return told(confirm(client, preview(client, action, *runs, **given)))

    users = []
    return act


def invoice(key="k", saga=Invoice):
    return features.waiting(features.start(saga, key=key), "paid")


def test_each_action_takes_its_own_permission(client):
    run = invoice()
    for action, needed in PERMISSIONS.items():
        client.force_login(staff(action, *set(PERMISSIONS.values()) - {needed}))
        address = f"{SAGAS}act/{action}/"

        assert client.get(address, {"id": run.id}).status_code == 403
        assert client.post(address, {"confirm": "yes", "reason": "r"}).status_code == 403
        assert address not in client.get(page_of(run)).text + client.get(SAGAS).text


def test_a_retry_is_recorded_with_its_actor_and_reason(do):
    run = finish(start(Checkout, ship=["reject", "apply"]))

    assert do("retry", run) == ["Retry now: done for 1 saga."]

    assert finish(run).status == "completed"
    assert "retry requested by retry 0: why not" in run.timeline()


def test_a_preview_changes_nothing_and_a_reason_is_needed(admin_client):
    ended, waiting = finish(start(Local)), [invoice("a"), invoice("b")]

    page = preview(admin_client, "cancel", ended, *waiting)
    refused = confirm(admin_client, page, reason="  ")

    assert "It applies to 2 of 3 sagas" in part(page, "saga-preview")
    applies, other = rows(page, "saga-effects")
    assert applies[:2] == ["2", "waiting → compensating"]
    assert "undo of hold queued" in applies[2]
    assert other[2].startswith("Left alone. It is too late")
    assert "This field is required" in refused.text
    assert [run.refresh().status for run in waiting] == ["waiting", "waiting"]
    assert told(confirm(admin_client, refused)) == ["Cancel and compensate: done for 2 sagas."]
    assert [finish(run).failure.message for run in waiting] == ["why not", "why not"]


def test_a_filter_is_acted_on_in_batches_and_only_as_previewed(admin_client, monkeypatch):
    monkeypatch.setattr(acting, "MOST", 2)
    runs = [invoice(key) for key in "abc"]
    other_type = invoice(saga=Instalments)

    page = preview(admin_client, "pause", scope="filter", filter="name=features.invoice")
    newcomer = invoice("d")
    done = confirm(admin_client, page)

    assert [run.refresh().paused for run in runs] == [False, True, True]
    rest = html.unescape(re.search(r'More sagas match. <a href="([^"]+)', done.text)[1])
    assert told(confirm(admin_client, admin_client.get(rest))) == ["Pause: done for 1 saga."]
    paused = [run.refresh().paused for run in (*runs, newcomer, other_type)]
    assert paused == [True, True, True, False, False]


def test_pausing_and_resuming(do):
    run = invoice()

    do("pause", run)
    assert run.refresh().paused
    do("resume", run)
    assert not run.refresh().paused


def test_a_bad_selection_or_ticket_does_nothing(admin_client, client, monkeypatch):
    run, address = invoice(), f"{SAGAS}act/cancel/"
    for selection in (
        {"id": "nonsense"},
        {"scope": "filter", "filter": "stauts=failed"},
        {"id": [f"{number:032}" for number in range(3)]},
    ):
        monkeypatch.setattr(acting, "MOST", 2)
        assert admin_client.post(address, selection).status_code == 400
    assert "No saga was selected" in told(preview(admin_client, "cancel"))[0]
    assert admin_client.get(f"{SAGAS}act/delete/").status_code == 404

    def refused(by, ticket):
        fields = {"ticket": ticket, "reason": "r", "confirm": "yes", "next": "//elsewhere.invalid/"}
        response = by.post(address, fields, follow=True)
        return response.redirect_chain == [(SAGAS, 302)] and "expired" in told(response)[0]

    ticket = ticket_of(preview(admin_client, "cancel", run))
    client.force_login(staff("another", "cancel_saga"))
    assert refused(client, ticket)
    assert refused(admin_client, "x" + ticket)
    assert refused(admin_client, ticket_of(preview(admin_client, "pause", run)))
    monkeypatch.setattr(tickets, "LIFE", timedelta(seconds=-1))
    assert refused(admin_client, ticket)
    assert run.refresh().status == "waiting"


def test_a_second_submit_neither_signals_nor_extends_again(admin_client):
    run = invoice(saga=Instalments)
    (before,) = run.waiting_for()
    pages = [
        preview(admin_client, "extend", run, deadline="paid", amount=2, unit="days"),
        preview(admin_client, "signal", run, signal="paid", payload='{"amount": "6"}'),
    ]

    for page in pages:
        assert "done for 1 saga" in told(confirm(admin_client, page))[0]
        assert "is not repeated" in told(confirm(admin_client, page))[0]

    assert features.waiting(run).waiting_for()[0].until == before.until + timedelta(days=2)
    assert kinds(run).count("signal_received") == 1


def test_nor_do_two_submits_at_the_same_moment(admin_client, admin_user, monkeypatch):
    run = invoice()
    page = preview(admin_client, "extend", run, deadline="(saga)", amount=1, unit="hours")
    both_rehearsed, commit = Barrier(2, timeout=20), operating._commit

    def commit_together(*arguments):
        both_rehearsed.wait()
        return commit(*arguments)

    def submit(_):
        try:
            (client := Client()).force_login(admin_user)
            return words(confirm(client, page).text)
        finally:
            connections.close_all()

    monkeypatch.setattr(operating, "_commit", commit_together)
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(submit, range(2)))

    assert sorted("is not repeated" in answer for answer in answers) == [False, True]
    assert kinds(run).count("extended") == 1


def test_a_payload_is_checked_in_the_preview_and_can_be_changed(admin_client, do):
    run, markup = invoice(), '{"amount": "</textarea><img src=x>"}'

    page = preview(admin_client, "signal", run, signal="paid", payload=markup)
    again = preview(admin_client, "signal", run, signal="paid", payload=markup, change="yes")

    assert "is not valid" in rows(page, "saga-effects")[0][2]
    assert 'name="confirm"' not in page.text
    assert html.escape(markup) in again.text
    assert "paid takes {amount: Decimal}." in again.text
    assert "<img src=x" not in page.text + again.text
    do("signal", run, signal="paid", payload='{"amount": "9.50"}')
    assert finish(run).result(Invoice.paid) == Transfer(Decimal("9.50"))


def test_a_pivot_in_doubt_is_settled_either_way(do):
    happened, did_not = (finish(start(Checkout, key=key, capture="error")) for key in "ab")

    do("cancel", happened)  # which must wait for the pivot's outcome
    do("settle", happened, step="capture", outcome="done", result='"ch_1"')
    do("settle", did_not, step="capture", outcome="not_done")

    assert finish(happened).result(Checkout.capture) == "ch_1"
    assert (happened.status, finish(did_not).status) == ("completed", "compensated")


def test_settling_a_step_and_marking_an_undo_do_not_stand_in_for_each_other(do):
    stopped = finish(start(Checkout, key="stopped", ship="reject"))
    undoing = finish(start(Checkout, key="undoing", capture="reject", void="give_up"))
    in_doubt = {"outcome": "done", "result": '"by hand"'}

    assert "Not done" not in do("mark_undone", undoing, step="authorize", outcome="not_done")[0]
    wait_until(lambda: len(calls("undoing", "void")) == 2)
    finish(undoing)
    for run, op, step in ((undoing, Op.DO, "authorize"), (stopped, Op.UNDO, "ship")):
        (effect,) = operating.act_on(
            [run.id],
            lambda run, op=op, step=step: run.settle(op, step, Response.DONE, item=0),
        )
        assert (effect.applies, effect.text[:3]) == (False, "No ")

    assert do("settle", stopped, undoing, step="ship", **in_doubt) == [
        "Settle a step: done for 1 saga."
    ]
    do("mark_undone", undoing, step="authorize", outcome="done")
    assert (finish(stopped).status, finish(undoing).status) == ("completed", "compensated")
    assert trace("undoing")[-3:] == ["void", "void", "release"]


def test_the_other_kind_is_not_even_offered(admin_client):
    undoing = finish(start(Local, c="reject", undo_b="give_up"))

    page = preview(admin_client, "settle", undoing, step="b", outcome="done")

    assert told(page) == ["None of these sagas has a step that needs a person."]


def test_a_settlement_is_refused_once_the_step_has_run_again(admin_client):
    run = finish(start(Checkout, capture="give_up"))
    page = preview(admin_client, "settle", run, step="capture", outcome="not_done")

    run.retry()
    wait_until(lambda: len(calls("k", "capture")) == 2)
    finish(run)

    assert "changed since the preview" in told(confirm(admin_client, page))[0]
    assert run.refresh().status == "failed"


def test_a_decision_is_only_for_the_question_that_was_seen(admin_client, do):
    run = invoice(saga=Repriced)
    run.signal("paid", Transfer(Decimal(1)))
    features.waiting(run, "review")
    stale = preview(admin_client, "decide", run, question="review", choice="deny")

    do("decide", run, question="review", choice="allow")
    features.waiting(features.noted(run, "started_over"), "review")

    assert "changed since the preview" in told(confirm(admin_client, stale))[0]
    do("decide", run, question="review", choice="allow")
    assert finish(run).result(Repriced.review) == Answer("allow", "decide 1", "why not")


def test_late_signals_are_dismissed_one_by_one_or_all_at_once(admin_client, do):
    run = finish(features.start(Invoice, seconds=0))
    for amount in range(3):
        run.signal("paid", Transfer(Decimal(amount)))
    features.noted(run, "hold_opened", times=3)
    assert part(admin_client.get(page_of(run)), "saga-signals").count("Dismiss") == 3

    do("dismiss", run, number=2)
    assert [late.payload.amount for late in run.refresh().late_signals()] == [0, 2]
    do("dismiss", run)
    assert run.refresh().late_signals() == []


def test_sagas_are_chosen_by_the_error_that_stopped_their_undoing(admin_client, monkeypatch):
    undoing = finish(start(Checkout, key="undoing", capture="reject", void="give_up"))
    finish(start(Checkout, key="stopped", ship="reject"))
    query = f"status=needs_person&error_code={undoing.undo_failure.code}"

    for most in (2000, 1):
        monkeypatch.setattr(finding, "_MOST_IDS", most)
        assert [row[0] for row in rows(admin_client.get(f"{SAGAS}?{query}"))] == ["undoing"]
        assert not rows(admin_client.get(f"{SAGAS}?{query[:-1]}"))


def test_a_user_name_need_not_be_text(admin_client, admin_user, monkeypatch):
    run = invoice()
    monkeypatch.setattr(type(admin_user), "get_username", lambda user: 1042)

    page = preview(admin_client, "pause", run)
    assert "It applies to 1 of 1" in part(page, "saga-preview")
    confirm(admin_client, page)
    admin_client.post(
        f"/admin/orchestrator/pause/pause/?saga={Invoice.name}", {"confirm": "yes", "reason": "r"}
    )

    assert "pause requested by 1042" in run.timeline()
    assert Pause.objects.get().paused_by == "1042"
