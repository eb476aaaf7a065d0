"""The explorer finds its own way to each undo, check and handler, or says why it cannot."""

import pytest

from orchestrator import publish
from orchestrator.authoring import subscribers
from orchestrator.testing import Violation, explore
from tests.testing import desk as sagas
from tests.testing.bank import provider
from tests.testing.desk import desk

pytestmark = pytest.mark.django_db(databases="__all__")


def exploring(saga, *, broken=(), price=100, when_waiting=desk.pay, **options):
    def start(_):
        desk.__init__(broken)
        provider.__init__()
        saga.start(100, key="k")

    def paid_only_if_completed():
        assert desk.balance + provider.balance == price * (saga.get("k").status == "completed")

    return explore(
        start, paid_only_if_completed, when_waiting=when_waiting, combinations=0, **options
    )


@pytest.mark.parametrize(
    ("saga", "ways"),
    [
        (sagas.Timed, ["paid=cancel_after", "paid=signal_late"]),
        (sagas.Untimed, ["paid=cancel_after", "paid=signal_late"]),
        (sagas.PaysAfterwards, ["paid=signal_twice"]),
        (sagas.Checked, ["charge=lose_replies", "charge=unheard"]),
    ],
)
def test_a_correct_saga_passes_with_nothing_listed(saga, ways):
    found = exploring(saga)

    assert found.unreached == ()
    assert {f"{saga.name}.{way}" for way in ways} <= set(found.schedules)


def test_either_of_two_parallel_waits_is_undone():
    assert exploring(sagas.Halves, price=200).unreached == ()


@pytest.mark.parametrize(
    ("saga", "method"),
    [
        (sagas.Timed, "refund"),
        (sagas.Abrupt, "send_back"),
        (sagas.PaysAfterwards, "send_back"),
        (sagas.Checked, "apologise"),
    ],
)
def test_code_that_always_raises_fails(saga, method):
    with pytest.raises(Violation, match=f"NotImplementedError: {method}") as found:
        exploring(saga, broken=[method])
    with pytest.raises(Violation):
        exploring(saga, broken=[method], replay=found.value.replay)


def test_a_broken_check_fails_even_if_a_persons_retry_gets_round_it():
    with pytest.raises(AssertionError, match=r"Checked.charged: it raised or refused whenever"):
        exploring(sagas.Checked, broken=["charged"])


def test_code_that_nothing_could_reach_is_called_so():
    with pytest.raises(AssertionError) as failure:
        exploring(sagas.Abrupt, broken=["refund"])
    found = exploring(sagas.Abrupt, unreached=[sagas.Abrupt.refund, sagas.Abrupt.send_back])

    assert "Transfer.refund: no schedule could ever reach it" in str(failure.value)
    assert str(failure.value).endswith("pass unreached=[Transfer.refund].")
    assert found.unreached == ("kit_abrupt.refund", "kit_abrupt.send_back")


def test_a_signal_that_nothing_sends_is_asked_for():
    saga = sagas.Timed
    with pytest.raises(AssertionError, match="send_back: nothing sent the signal 'paid'"):
        exploring(saga, when_waiting=None, unreached=[saga.cooling_off])

    exploring(saga, when_waiting=None, unreached=[saga.paid, saga.cooling_off])


def test_a_second_signal_needs_an_id_of_its_own():
    with pytest.raises(AssertionError, match=r"send_back: .* Give each a new id"):
        exploring(sagas.PaysAfterwards, price=0, when_waiting=lambda r: r.signal("paid", 1, id="1"))


@pytest.mark.parametrize("saga", [sagas.Timed, sagas.PaysAfterwards])
def test_a_signal_that_start_sends_comes_late_too(saga):
    def start(_):
        desk.__init__()
        saga.start(100, key="k").signal("paid", 100)

    assert explore(start, lambda: True, combinations=0).unreached == ()


@pytest.fixture
def clerk():
    yield (cls := sagas.clerk())
    subscribers.unregister(cls)


def test_each_handler_of_a_subscriber_that_took_part_must_run(clerk):
    def asking(*broken, **options):
        def start(_):
            desk.__init__(broken)
            publish(sagas.Asked(), key="k")

        return explore(start, lambda: True, combinations=0, **options)

    with pytest.raises(AssertionError, match=r"Clerk.forget: no schedule brought it 'kit.withd"):
        asking()
    with pytest.raises(AssertionError, match=r"raised or refused .*\n.*=\[Clerk.decline\]"):
        asking("decline", unreached=[clerk.forget])
    assert asking(unreached=[clerk]).unreached == ("kit_clerk.forget",)
