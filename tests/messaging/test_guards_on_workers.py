"""Handlers' breakers and limits, on two real workers. The inbox is not in the saga database."""

import pytest

from orchestrator import publish
from orchestrator.models import GateTicket, InboxMessage
from tests.lab.script import calls, open_gate, trace
from tests.lab.tools import finish, reached, start
from tests.messaging.sagas import SingleFile
from tests.messaging.services import Fragile, Paced, Single
from tests.messaging.tools import at_rest
from tests.support import wait_until

pytestmark = pytest.mark.usefixtures("workers")


def held(count):
    wait_until(
        lambda: InboxMessage.objects.using("inventory").filter(status="held").count() == count
    )


def test_a_limit_is_shared_with_a_step_and_outlives_a_lease():
    publish(Single("first", ["wait:go sleep:3 apply"]), key="a")
    reached("a", "first")
    run = start(SingleFile, call="sleep:0.2 apply").wait(until=lambda run: "held" in run.timeline())
    publish(Single("second"), key="b")
    held(1)

    open_gate("go")
    at_rest()

    assert finish(run).status == "completed"
    first, step, second = (calls(key)[0] for key in "akb")
    assert step.at > first.at + 3
    assert second.at > step.at + 0.2
    assert second.detail["attempt"] == 1


def test_a_lost_worker_frees_its_place():
    publish(Single("dies", ["wait:go kill", "apply"]), key="a")
    reached("a", "dies")
    publish(Single("waits"), key="b")
    held(1)

    open_gate("go")
    at_rest()

    assert (trace("a"), trace("b")) == (["dies", "dies"], ["waits"])
    wait_until(lambda: not GateTicket.objects.exists())


def test_a_rate_with_a_short_window_is_kept():
    for number in range(30):
        publish(Paced("paced"), key=f"k{number}")
    at_rest()

    times = sorted(calls(f"k{number}")[0].at for number in range(30))
    assert times[-1] - times[0] > 0.6  # five windows of 0.2 s, less the first's start-up


def test_probes_are_free():
    publish(Fragile("call", [*["error"] * 5, "apply"]), key="k")
    publish(Fragile("next"), key="k")
    at_rest()

    assert trace("k") == [*["call"] * 6, "next"]
    assert [call.detail["attempt"] for call in calls("k", "call")] == [1, 2, 2, 2, 2, 2]
