"""A test must not pass while it tests less than its author thinks."""

import unittest
import warnings

import pytest
from django.db import connections

from orchestrator import InvalidInput, Saga
from orchestrator.errors import DefinitionError
from orchestrator.testing import SagaTestCase, Simulation, explore
from tests.messaging.services import Reader
from tests.testing.bank import Broker, Loan, LoanV2, Outsourced, Patient, Sale

pytestmark = pytest.mark.django_db(databases="__all__")


def simulate(scenario):
    with Simulation() as sagas:
        scenario(sagas)


def sell(sagas):
    return sagas.finish(Sale.start(100, key="k"))


def approve(run):
    run.signal("approved")


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (lambda s: (s.fail(Sale.refund), sell(s)), "error on Sale.refund\n"),
        (lambda s: (sell(s), s.refuse(Sale.charge)), "refuse on Sale.charge\n"),
        (lambda s: (s.hang(Sale.charge), s.heal(), sell(s)), "hang on Sale.charge\n"),
        (lambda s: (s.refuse(Sale.charge), s.duplicate(Sale.charge), sell(s)), "duplicate on"),
        (lambda s: s.lose_reply(Patient.stamp, item=7), "Patient.stamp[7]"),
        (lambda s: s.crash(Reader.insist, after_effect=True), "crash_after on Reader.insist"),
        (
            lambda s: (s.refuse(Loan.pay_out), approve(Loan.start(1, key="k")), s.run()),
            "start() begins v2; sagas.start(Loan, ...) begins v1",
        ),
    ],
)
def test_a_fault_that_never_struck_fails_the_block(scenario, words):
    with pytest.raises(AssertionError, match="never struck") as failure:
        simulate(scenario)

    assert words in str(failure.value)
    assert failure.value.__notes__[0].startswith("Calls: ")


def test_it_does_not_hide_an_earlier_failure():
    with pytest.raises(ZeroDivisionError):
        simulate(lambda sagas: (sagas.fail(Sale.refund), 1 / 0))


def test_an_optional_fault_may_strike_or_not(sagas):
    sagas.fail(Sale.refund, optional=True)
    sagas.refuse(Sale.charge, optional=True)

    assert sell(sagas).status == "compensated"


@pytest.mark.parametrize(
    ("body", "raised"),
    [
        (lambda: None, AssertionError),
        (lambda: 1 / 0, ZeroDivisionError),
        (pytest.skip, pytest.skip.Exception),
    ],
)
def test_under_pytest_it_fails_only_a_test_that_would_pass(request, monkeypatch, body, raised):
    sagas, item = request.getfixturevalue("sagas"), request.node
    sagas.refuse(Sale.charge)
    monkeypatch.setattr(item, "runtest", body)

    with pytest.raises(raised):
        item.ihook.pytest_runtest_call(item=item)

    assert sell(sagas).status == "compensated"


def outcome_of(body, **more):
    result = unittest.TestResult()
    case = type("Case", (SagaTestCase,), {"test": body, "databases": set(connections), **more})
    case("test")(result)  # not in a suite, whose end would close this test's connections
    return [text for _, text in result.failures + result.errors + result.skipped]


def test_under_djangos_runner_it_fails_only_a_test_that_would_pass():
    def set_a_fault(case):
        SagaTestCase.setUp(case)
        case.sagas.refuse(Sale.charge, "declined")

    def sells(case):
        assert sell(case.sagas).status == "compensated"

    (idle,) = outcome_of(lambda case: None, setUp=set_a_fault)
    (broken,) = outcome_of(lambda case: 1 / 0, setUp=set_a_fault)
    skipped = outcome_of(lambda case: case.skipTest("not today"), setUp=set_a_fault)
    passed = outcome_of(sells, setUp=set_a_fault)

    assert "never struck" in idle
    assert "ZeroDivisionError" in broken
    assert "never struck" not in broken
    assert (skipped, passed) == (["not today"], [])


class TestACaseUnderPytest(SagaTestCase):
    def test_a_fault_that_struck_passes(self):
        self.sagas.refuse(Sale.charge)

        assert sell(self.sagas).status == "compensated"

    @unittest.expectedFailure
    def test_one_that_did_not_fails(self):
        self.sagas.refuse(Sale.charge)


def test_a_failure_under_djangos_runner_shows_the_timeline():
    def goes_wrong(case):
        case.sagas.refuse(Sale.charge, "declined")
        assert sell(case.sagas).status == "completed"

    assert "charge was refused (declined)" in outcome_of(goes_wrong)[0]


def test_an_async_test_is_run_and_a_missing_set_up_is_named():
    async def goes_wrong(case):
        case.fail("it ran")

    assert "it ran" in outcome_of(goes_wrong)[0]
    assert "super().setUp()" in outcome_of(lambda case: None, setUp=lambda case: None)[0]


def test_calls_that_would_do_nothing_are_refused(sagas):
    for times in (0, -1, 1.5):
        with pytest.raises(InvalidInput, match="times is"):
            sagas.fail(Sale.charge, times=times)
    with pytest.raises(AssertionError, match="No attempt hangs"):
        sagas.release()


def test_a_name_is_answered_with_what_to_pass(sagas):
    with pytest.raises(TypeError, match=r"as in .*Loan\.insure"):
        sagas.refuse("insure", "no")
    with pytest.raises(TypeError, match=rf"as in .*{Outsourced.__name__}\.withdraw"):
        sagas.answer("kit_outsourced.withdraw")
    with pytest.raises(TypeError, match=r"as in PlaceOrder\.capture"):
        sagas.fail("no such thing")
    with pytest.raises(TypeError, match=r"as in .*Loan\.insure"):
        explore(sell, lambda: True, unreached=["insure"])
    with pytest.raises(TypeError, match="takes steps"):
        explore(sell, lambda: True, unreached=[approve])


def test_an_old_version_can_be_started_struck_and_upgraded(sagas):
    sagas.refuse(Loan.pay_out, "no")
    stays, moves = sagas.start(Loan, 1, key="stays"), sagas.start(Loan, 1, key="moves", priority=1)
    sagas.run()

    moves.upgrade()
    approve(stays)
    approve(moves)

    assert (sagas.finish(stays).version, stays.failure.code) == (1, "no")
    assert (sagas.finish(moves).version, sagas.trace(moves)) == (2, ["transfer"])
    assert Loan.start(1, key="new").version == 2
    with pytest.raises(AssertionError, match="already on v2"):
        sagas.start(Loan, 1, key="new")
    with pytest.raises(DefinitionError):
        sagas.start(Saga, 1, key="abstract")


def lending(amount, **options):
    return explore(
        lambda s: s.start(Loan, amount, key="k"), lambda: True, combinations=0, **options
    )


def test_steps_that_no_schedule_reached_fail_an_exploration():
    with pytest.raises(AssertionError, match=r"reached Loan.insure, Loan.pay_out,.*when_waiting="):
        lending(500)


def test_a_skipped_step_warns_unless_it_is_expected():
    with pytest.warns(UserWarning, match=r"unreached=\[Loan.insure\]") as caught:
        lending(1, when_waiting=approve)
    with warnings.catch_warnings(action="error"):
        found = lending(1, when_waiting=approve, unreached=[Loan.insure])

    assert caught[0].filename == __file__
    assert found.unreached == ("kit_loan.insure",)
    assert repr(found).endswith(" s; never ran kit_loan.insure>")
    assert len(repr(found)) < 80


def test_a_childs_steps_count_but_not_an_earlier_sagas():
    simulate(lambda sagas: sagas.finish(Patient.start(None, key="earlier")))

    def exploring(**options):
        return explore(lambda s: Broker.start(1, key="k"), lambda: True, combinations=0, **options)

    with pytest.raises(AssertionError, match=r"reached LoanV2.transfer, so"):
        exploring()
    assert exploring(unreached=[LoanV2.transfer]).unreached == ("kit_loan.transfer",)


def test_a_step_with_no_items_counts_as_skipped():
    def answer(run):
        run.signal("approved" if run.name == "kit_loan" else "nudged")

    with pytest.warns(UserWarning, match="skipped Broker.copy, so"):
        explore(
            lambda s: Broker.start(0, key="k"), lambda: True, when_waiting=answer, combinations=0
        )


def test_a_fault_that_start_sets_must_strike_in_some_schedule():
    def exploring(target):
        def start(sagas):
            sagas.fail(target, times=1)
            sagas.start(Loan, 500, key="k")

        return explore(start, lambda: True, when_waiting=approve, combinations=0)

    assert "kit_loan.insure=refuse" in exploring(Loan.pay_out).schedules
    with pytest.raises(AssertionError, match="never struck in any schedule"):
        exploring(LoanV2.transfer)
