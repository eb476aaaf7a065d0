"""A choreography's status, its silences and its timeout event."""

from dataclasses import replace

import pytest

from orchestrator.core import events as e
from orchestrator.core import triggers as t
from orchestrator.core.effects import PublishTimeout
from orchestrator.core.plan import Tracking
from orchestrator.core.values import Failure
from tests.core.scenario import Scenario

TRACKING = Tracking(
    failures=frozenset({"declined", "lost"}),
    pivot=frozenset({"paid"}),
    completed=(frozenset({"shipped"}),),
    compensated=(frozenset({"released"}),),
    quiet_after=60,
    timeout_event=("timed_out", "data"),
)


def flow_after(*types, tracking=TRACKING):
    flow = Scenario(tracking=tracking)
    flow.now = 10
    for name in types:
        flow.send(t.Observe(name, "id", "source", "", 0.0, Failure(name)))
    return flow


@pytest.mark.parametrize(
    ("types", "status", "cause"),
    [
        ((), "pending", None),
        (("placed",), "running", None),
        (("declined", "placed", "lost"), "compensating", "declined"),
        (("declined", "released"), "compensated", "declined"),
        (("released", "declined"), "compensated", "declined"),
        (("paid", "lost"), "running", "lost"),
        (("declined", "shipped"), "completed", None),
        (("shipped", "declined"), "completed", None),
    ],
)
def test_the_status_follows_from_the_events_in_any_order(types, status, cause):
    flow = flow_after(*types)

    assert (flow.status, flow.state.failure) == (status, cause and Failure(cause))
    assert (flow.state.deadline is None) is (status in ("pending", "completed", "compensated"))
    assert flow.send(t.Tick()) == []


@pytest.mark.parametrize("late", [1, 30])
def test_a_flow_that_goes_quiet_times_out_once(late):
    flow = flow_after("placed")
    assert flow.sleep(59) == []

    flow.sleep(late)
    assert (flow.status, flow.state.overdue) == ("compensating", True)

    flow.send(t.Cancel())
    why = Failure("timeout", "no event came for 60 s")
    assert flow.all(PublishTimeout) == [PublishTimeout("timed_out", "data", why)]
    assert flow.all(e.TimeoutPublished) == [e.TimeoutPublished("timed_out", why)]


@pytest.mark.parametrize(
    ("first", "tracking"),
    [("paid", TRACKING), ("declined", TRACKING), ("placed", replace(TRACKING, timeout_event=None))],
)
def test_a_flow_that_must_not_time_out_is_only_overdue_until_its_next_event(first, tracking):
    flow = flow_after(first, tracking=tracking)

    flow.sleep(60)
    assert (flow.state.overdue, flow.all(PublishTimeout)) == (True, [])

    flow.send(t.Observe("placed", "id", "source", "", 0.0, Failure("")))
    assert (flow.state.overdue, flow.state.deadline) == (False, 130)


@pytest.mark.parametrize(("last", "in_time"), [("placed", 1), ("paid", 0), ("released", 0)])
def test_a_cancel_publishes_the_timeout_unless_it_is_too_late(last, in_time):
    flow = flow_after(last)

    flow.send(t.Cancel())

    assert (len(flow.all(PublishTimeout)), len(flow.all(e.TooLate))) == (in_time, 1 - in_time)


def test_a_flow_can_be_given_longer_while_it_waits_for_an_event():
    flow = flow_after("placed")
    flow.send(t.Extend(by=5))

    assert flow.state.deadline == 75
    assert flow_after("shipped").send(t.Extend(by=5)) == []
