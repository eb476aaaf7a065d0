import pytest

from orchestrator import InvalidInput
from orchestrator.authoring import registry
from orchestrator.testing import Violation, explore
from tests.testing.bank import provider
from tests.testing.desk import Endless, loan

pytestmark = pytest.mark.django_db(databases="__all__")


def exploring(months, **options):
    saga = loan(months)

    def start(_):
        provider.__init__()
        saga.start(None, key="k")

    def repaid():
        assert provider.balance == months * (saga.get("k").status == "completed")

    try:
        return explore(start, repaid, **options)
    finally:
        registry.unregister(saga)


def test_the_first_and_last_instalments_stand_for_the_rest():
    found = exploring(10, combinations=0)

    struck = {schedule.partition("=")[0].partition(".")[2] for schedule in found.schedules}
    assert struck == {"", "pay_out", "collect_0", "collect_9"}
    assert found.unreached == ()


def test_three_years_of_monthly_timers_run_out():
    exploring(36, replay="")


def test_a_saga_that_never_ends_is_named():
    def start(_):
        Endless.start(0, key="month:0")

    with pytest.raises(
        Violation, match=r"never end: after 30 .*'month:30'.* at 'month'.*max_waits="
    ):
        explore(start, lambda: True, max_waits=30)
    with pytest.raises(InvalidInput, match="max_waits"):
        explore(start, lambda: True, max_waits=0)
