import pytest

from sagas_project.orders.audit.orders import check_run
from tests.books.conftest import _forget_sagas_defined_in_the_test  # noqa: F401
from tests.books.provider import Provider, charging


@pytest.mark.django_db(databases="__all__")
@pytest.mark.parametrize(("watches", "found"), [(True, []), (False, ["unconfirmed"])])
def test_an_unconfirmed_action_is_a_violation_and_a_watch_is_none(sagas, watches, found):
    provider = Provider()
    run = charging(provider.time_out, provider.refund, answers=watches).start({}, key="k")
    sagas.advance(minutes=1)

    assert [violation.kind for violation in check_run(run.refresh())] == found
