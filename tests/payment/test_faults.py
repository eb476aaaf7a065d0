"""Every external step under every fault, retried with its key as the engine would retry it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import pytest

from orchestrator import GiveUp, TryAgain
from payment import api
from payment.client import KEY_REFUSED_PAUSE
from tests.support.waiting import wait_until


@dataclass
class Step:
    attempt: Callable
    operation: str
    movement: tuple | None
    gateway: object

    def __post_init__(self):
        self._before = self.gateway.state()

    def strike(self, kind, **options):
        self.gateway.inject(kind, on=self.operation, **options)

    @property
    def writes(self):
        return self.gateway.state().calls[self.operation] - self._before.calls[self.operation]

    @property
    def effects(self):
        if self.movement is None:
            return len(api.gateway_ledger())
        new = self.gateway.state().movements()[len(self._before.ledger) :]
        assert set(new) <= {self.movement}
        return len(new)


@pytest.fixture(params=["create_intent", "authorize", "void", "capture", "settle", "refund"])
def step(request, gateway):
    def make(operation, movement, function, *args, **kwargs):
        return Step(partial(function, *args, key="step", **kwargs), operation, movement, gateway)

    if request.param == "create_intent":
        return make("create", None, api.create_intent, "1", 1000)
    intent = api.create_intent("1", 1000, key="create")
    if request.param == "authorize":
        return make("confirm", ("hold", 1000), api.authorize, intent)
    hold = api.authorize(intent, key="authorize")
    if request.param == "void":
        return make("cancel", ("release", 1000), api.void, intent)
    if request.param == "settle":
        return make("cancel", ("release", 1000), api.settle_capture, hold)
    if request.param == "capture":
        return make("capture", ("capture", 1000), api.capture, hold)
    return make("refund", ("refund", 300), api.refund, api.capture(hold, key="capture"), pence=300)


@pytest.mark.parametrize(
    ("fault", "error", "effects"),
    [
        ("rate_limit", TryAgain, 0),
        ("unavailable", api.InDoubt, 0),
        ("lost_request", api.InDoubt, 0),
        ("lost_reply", api.InDoubt, 1),
    ],
)
def test_a_retry_after_a_passing_fault_takes_effect_once(step, fault, error, effects):
    step.strike(fault)
    with pytest.raises(error):
        step.attempt()
    assert (step.writes, step.effects) == (1, effects)
    assert step.attempt() == step.attempt()
    assert step.effects == 1


@pytest.mark.parametrize("fault", ["unauthorized", "forbidden"])
def test_a_refused_api_key_alerts_and_waits_rather_than_declining(step, fault, caplog):
    step.strike(fault)
    with pytest.raises(TryAgain, match="STRIPE_API_KEY") as caught:
        step.attempt()
    assert caught.value.after == KEY_REFUSED_PAUSE
    assert [each.name for each in caplog.records if each.levelname == "ERROR"] == ["payment"]
    assert step.effects == 0


def test_a_refused_connection_leaves_no_doubt(gateway, step):
    gateway.down(1)
    with pytest.raises(TryAgain, match="could not be reached"):
        step.attempt()
    gateway.wait_until_ready()
    step.attempt()
    assert (step.writes, step.effects) == (1, 1)


def test_a_500_after_the_effect_is_settled_by_reading(step):
    step.strike("error_after")
    assert step.attempt() == step.attempt()
    assert step.effects == 1


def test_after_a_500_before_the_effect_only_a_cancel_gets_a_new_key(gateway, step, request):
    name = request.node.callspec.params["step"]
    step.strike("error_before")
    with pytest.raises(api.InDoubt) as first:
        step.attempt()
    assert not isinstance(first.value, GiveUp)

    if name in ("void", "settle"):
        assert step.attempt() == step.attempt()
        assert step.effects == 1
        return
    for _ in range(2):
        with pytest.raises(api.InDoubt) as replay:
            step.attempt()
        assert isinstance(replay.value, GiveUp) == (name != "refund")
    assert (step.effects, gateway.state().replays) == (0, 2)


def test_a_500_that_cannot_be_read_up_on_is_not_reported_as_nothing_done(gateway, step, threads):
    step.strike("error_after")
    step.strike("delay_after", seconds=30)
    attempt = threads.submit(step.attempt)
    wait_until(lambda: gateway.state().delayed)
    gateway.inject("rate_limit")
    gateway.release()
    with pytest.raises(api.InDoubt, match="could not be read"):
        attempt.result()
    assert step.effects == 1


@pytest.mark.parametrize("fault", ["delay_before", "delay_after"])
def test_a_slow_gateway_is_given_up_on_within_the_steps_time(gateway, step, fault):
    step.strike(fault, seconds=30)
    began = time.monotonic()
    with pytest.raises(api.InDoubt, match="Timeout"):
        step.attempt(within=timedelta(seconds=1))
    assert time.monotonic() - began < 3
    gateway.release()
    step.attempt()
    assert step.effects == 1


def test_an_attempt_beside_another_is_in_doubt(gateway, step, threads):
    step.strike("delay_before", seconds=30)
    first = threads.submit(step.attempt)
    wait_until(lambda: gateway.state().delayed)
    with pytest.raises(api.InDoubt, match="idempotency_key_in_use"):
        step.attempt()
    gateway.release()
    assert first.result() == step.attempt()
    assert step.effects == 1


def test_an_attempt_with_no_time_left_sends_nothing(step):
    with pytest.raises(TryAgain, match="no time left"):
        step.attempt(within=timedelta(0))
    assert step.writes == 0
