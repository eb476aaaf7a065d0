"""Starting over, and starting with the first step."""

import pytest
from django.db import connection, transaction

from orchestrator import DefinitionError, RunNotFound
from orchestrator.models import SemanticLock
from tests.features.sagas.shapes import Diamond, Optimistic, Prompt
from tests.features.tools import noted, order, start
from tests.lab.models import Effect
from tests.lab.script import calls, effects, open_gate, trace
from tests.lab.tools import finish, reached

pytestmark = pytest.mark.usefixtures("workers")
ROUND = ["read", "write", "unread"]


def now(saga=Prompt, **given):
    return saga.start(order(**given), key="k", first_step_now=True)


def test_a_stale_saga_is_undone_and_runs_afresh_under_new_keys():
    run = finish(start(Optimistic, size=2, locks=["a"]))

    assert (run.status, run.failure, run.result(Optimistic.read)) == ("completed", None, 2)
    assert trace("k") == [*ROUND, *ROUND, "read", "write"]
    assert [call.detail["got"] for call in calls("k", "unread")] == [0, 1]
    assert len({call.idempotency_key for call in calls("k")}) == 8
    assert (effects("k").count("write"), SemanticLock.objects.count()) == (1, 0)


def test_starting_over_is_bounded_and_closes_the_books_once():
    run = finish(start(Optimistic, size=99))

    assert (run.status, run.failure.code) == ("compensated", "stale")
    assert trace("k") == [*ROUND * 3, "close_books"]


def test_a_cancel_during_the_undos_prevents_the_fresh_start():
    run = start(Optimistic, size=1, unread="wait:go")
    reached("k", "unread")
    run.cancel()
    noted(run, "turned", 2)

    open_gate("go")

    assert (finish(run).failure.code, trace("k")) == ("cancelled", [*ROUND, "close_books"])


def test_the_first_steps_result_can_be_used_inside_the_callers_transaction():
    with transaction.atomic():
        run = now()
        assert (run.created, run.result(Prompt.create)) == (True, "create of k")
        assert effects("k") == ["create"]

    assert (finish(run).status, trace("k")) == ("completed", ["create", "last"])
    assert (now().created, now().result(Prompt.create)) == (False, "create of k")
    assert trace("k") == ["create", "last"]


def test_a_rollback_takes_the_first_step_with_it():
    with transaction.atomic():
        now()
        transaction.set_rollback(True)

    assert effects("k") == []
    with pytest.raises(RunNotFound):
        Prompt.get("k")
    assert (finish(now()).status, effects("k")) == ("completed", ["create", "last"])


def test_a_refusal_is_known_at_once_and_spares_the_callers_own_writes():
    with transaction.atomic():
        Effect.objects.create(key="k", name="caller's")
        run = now(create="apply reject")
        assert (run.status, run.failure.code) == ("compensated", "no")

    assert effects("k") == ["caller's"]


def test_after_an_error_a_worker_tries_the_first_step_again():
    with transaction.atomic():
        run = now(create=["apply error", "apply"])
        assert (run.result_or_none(Prompt.create), effects("k")) == (None, [])

    assert (finish(run).status, effects("k")) == ("completed", ["create", "last"])


def test_the_steps_timeouts_do_not_outlast_it_in_the_callers_transaction():
    def timeouts():
        with connection.cursor() as cursor:
            cursor.execute("SELECT name, setting FROM pg_settings WHERE name LIKE '%%timeout'")
            return dict(cursor.fetchall())

    with transaction.atomic():
        before = timeouts()
        run = now()
        assert timeouts() == before

    finish(run)


def test_a_first_step_that_cannot_join_the_transaction_is_refused():
    for saga in (Diamond, Optimistic):
        with pytest.raises(DefinitionError, match="first_step_now"):
            now(saga)
        assert list(saga.runs()) == []


def test_an_interrupt_in_the_first_step_reaches_the_caller():
    with pytest.raises(SystemExit):
        now(create="apply exit")

    assert (list(Prompt.runs()), effects("k")) == ([], [])
