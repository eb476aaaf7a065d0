"""Each check fails when it should."""

import json
import uuid
from collections import Counter
from types import SimpleNamespace

import msgspec
import pytest
from django.db import connection
from django.utils import timezone

from chaos import census, checks
from chaos.findings import Finding
from chaos.journal import Journal
from chaos.leases import check_leases
from chaos.load import DECK, REFUSALS, Load, Story, number_of
from chaos.result import Result
from orchestrator.core import events
from orchestrator.core.values import Failure, Op, Ref
from orchestrator.models import OutboxMessage, SemanticLock
from payment.gateway.objects import Movement
from sagas_project.orders.placing import place_order

LOAD = Load(seed=1)


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path / "journal")
    journal.offer(len(DECK), at=0)
    journal.accept()
    return journal


def as_expected():
    refusals = (REFUSALS.get(LOAD.story(index), "") for index in range(len(DECK)))
    return {
        number_of(index): ("rejected" if code else "confirmed", code)
        for index, code in enumerate(refusals)
    }


def first(story):
    return next(number_of(index) for index in range(len(DECK)) if LOAD.story(index) is story)


def kinds(findings):
    return [finding.kind for finding in findings]


@pytest.mark.parametrize(
    ("story", "outcome", "found"),
    [
        (Story.KEPT, ("confirmed", ""), []),
        (Story.KEPT, ("rejected", "worker_lost"), []),
        (Story.KEPT, ("rejected", "not_open"), ["wrong_outcome"]),
        (Story.KEPT, ("rejected", "out_of_stock"), ["wrong_outcome"]),
        (Story.DECLINED, ("confirmed", ""), ["wrong_outcome"]),
    ],
)
def test_only_an_outage_may_change_how_an_order_ends(journal, story, outcome, found):
    orders = as_expected() | {first(story): outcome}
    assert kinds(checks.check_accepted(journal, LOAD, orders)) == found


def test_an_accepted_order_must_exist_and_one_in_doubt_may(journal):
    orders = as_expected()
    del orders[number_of(3)]
    journal.offer(2, at=0)
    orders |= dict.fromkeys([number_of(len(DECK)), "999"], ("confirmed", ""))

    findings = checks.check_accepted(journal, LOAD, orders)

    assert [(each.kind, each.subject) for each in findings] == [
        ("order_lost", f"order {number_of(3)}"),
        ("order_invented", "order 999"),
    ]


def test_an_accepted_request_must_exist(journal):
    for index, request in enumerate(["cancellation", "parcel", "nothing"]):
        journal.note(index, request)

    [finding] = checks.check_requests(journal, [(number_of(1), "return")])

    assert (finding.kind, finding.subject) == ("request_lost", f"order {number_of(0)}")


@pytest.mark.parametrize(
    ("again", "found"),
    [("hold", "held_twice"), ("capture", "charged_twice"), ("refund", "refunded_twice")],
)
def test_money_moves_once(again, found):
    ledger = [
        Movement(kind, f"pi_{order}", order, 100)
        for order in "12"
        for kind in ("hold", "capture", "refund")
    ]
    assert kinds(checks.check_movements(ledger)) == []
    assert kinds(checks.check_movements([*ledger, Movement(again, "pi_3", "2", 1)])) == [found]


def test_a_job_is_claimed_again_only_once_its_attempt_has_ended():
    job, other = (Ref(step, Op.DO, 0, 0) for step in ("reserve", "book"))
    claim, again = events.AttemptStarted(job, "a"), events.AttemptStarted(job, "b")
    lost = events.AttemptFailed(job, Failure("worker_lost", ""))

    def check(*history):
        return kinds(check_leases((saga, msgspec.json.encode([2, [e]])) for saga, e in history))

    assert check(("1", claim), ("1", lost), ("1", again)) == []
    assert check(("1", claim), ("2", again)) == []
    assert check(("1", claim), ("1", events.Succeeded(other)), ("1", again)) == ["claimed_twice"]


@pytest.mark.django_db
def test_the_census_finds_what_is_left():
    def query(sql, on):
        with connection.cursor() as cursor:
            cursor.execute(sql)
            return cursor.fetchall() if on == "shop" else []

    database = SimpleNamespace(query=query)
    assert kinds(census.leftovers(database)) == []

    now = timezone.now()
    OutboxMessage.objects.create(key="order:1", body="{}", created_at=now)
    SemanticLock.objects.create(resource="order:2", saga_id=uuid.uuid4(), expires_at=now)
    place_order(LOAD.cart(0))

    assert set(kinds(census.leftovers(database))) == {
        "message_unfinished",
        "saga_unfinished",
        "lock_left",
    }


@pytest.mark.parametrize(
    ("findings", "lacking", "counts"),
    [
        (["charged_twice"], [], (1, 0)),
        (["saga_unfinished"], [], (0, 1)),
        ([], ["3 faults of 500"], (0, 0)),
    ],
)
def test_a_run_fails_for_any_finding_and_for_a_minimum_not_met(findings, lacking, counts):
    findings = [Finding(kind, "order 1", "") for kind in findings]
    result = Result(Counter(place_order=2, pay_back=1), Counter(partition=3), findings, lacking, {})

    figures = json.loads(result.lines(as_json=True)[-1])

    assert not result.passed
    assert (figures["sagas"], figures["faults"]) == (3, 3)
    assert (figures["violations"], figures["unfinished"]) == counts
