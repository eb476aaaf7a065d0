"""Remote steps and callbacks, on real workers."""

import pytest
from django.db import transaction
from django.urls import include, path

from orchestrator import InvalidInput, RunNotFound, callback
from orchestrator.models import Delivery, IdempotencyRecord, SagaRun
from tests.lab.script import calls, effects, open_gate, trace
from tests.lab.tools import finish, reached, start
from tests.messaging.sagas import CalledBack, Distant, Misdeclared, Outlived
from tests.messaging.tools import at_rest
from tests.support import wait_until

pytestmark = [pytest.mark.usefixtures("workers"), pytest.mark.urls(__name__)]
urlpatterns = [path("sagas/", include("orchestrator.urls"))]


class TestRemoteSteps:
    def test_results_and_ids_come_through(self):
        run = finish(start(Distant))

        assert (run.status, run.result(Distant.book)) == ("completed", "book of k")
        assert effects("k") == ["book", "hold", "pay", "send"]
        assert {call.detail["correlation"] for call in calls("k")} == {str(run.id)}
        assert not Delivery.objects.exists()

    def test_a_refusal_undoes_the_earlier_steps_with_their_results(self):
        run = finish(start(Distant, pay="apply reject"))

        assert (run.status, str(run.failure)) == ("compensated", "no: pay says no")
        assert effects("k") == ["book", "free", "hold", "unbook"]
        assert calls("k", "unbook")[0].detail["result"] == "book of k"
        assert calls("k", "free")[0].detail["result"] == "hold of k"

    def test_a_participant_that_dies_after_its_commit_answers_from_its_record(self):
        run = finish(start(Distant, hold=["apply kill_after_commit", "apply"]))

        assert (run.status, effects("k").count("hold")) == ("completed", 1)

    def test_an_undo_that_overtakes_its_action_bars_it(self):
        run = finish(start(Distant, hold=["wait:go apply", "error"]))
        open_gate("go")

        assert run.status == "compensated"
        assert "never carried it out" in run.timeline()
        assert finish(start(Distant, key="other")).status == "completed"
        assert effects("k") == []
        assert "free" not in trace("k")

    def test_an_external_command_in_doubt_is_undone_without_its_result(self):
        run = finish(start(Distant, book=["apply error", "reject"]))

        unbook = calls("k", "unbook")[0].detail
        assert run.status == "compensated"
        assert (unbook["result"], unbook["action_key"]) == (
            None,
            calls("k", "book")[0].idempotency_key,
        )

    def test_an_external_command_that_never_acted_is_not_undone(self):
        assert finish(start(Distant, book="again")).status == "compensated"
        assert effects("k") == ["free", "hold"]

    def test_repeats_of_a_slow_external_command_do_not_run_beside_it(self):
        assert finish(start(Distant, book="sleep:1.5 apply")).status == "completed"
        assert trace("k").count("book") == 1

    def test_a_late_reply_is_not_dropped(self):
        run = finish(start(Distant, book="wait:go apply"))
        assert run.status == "compensated"

        open_gate("go")

        wait_until(lambda: "late success" in run.timeline())
        assert run.refresh().result(Distant.book) == "book of k"

    def test_a_late_reply_is_repeated_until_it_has_been_taken(self):
        run = finish(start(Distant, book="wait:go apply"))
        done = IdempotencyRecord.objects.using("inventory").filter(
            key__endswith="book:0:do", outcome="done"
        )

        with transaction.atomic():
            # The saga cannot take a reply while its row is locked, so none is acknowledged.
            SagaRun.objects.select_for_update().get(id=run.id)
            open_gate("go")
            wait_until(done.exists)
            wait_until(Delivery.objects.using("inventory").filter(sends__gt=1).exists)

        wait_until(lambda: "late success" in run.timeline())
        at_rest()

    def test_an_external_command_is_not_repeated_past_its_key_window(self):
        run = finish(start(Outlived, pay=["apply error", "apply"]))

        assert (run.status, run.failure.code, trace("k")) == ("failed", "key_expired", ["pay"])

    def test_a_plain_command_does_not_pass_for_an_undo(self):
        run = finish(start(Misdeclared, hold="error"))

        assert (run.status, run.undo_failure.code) == ("compensation_failed", "invalid_command")
        assert effects("k") == []

    def test_a_pivot_in_doubt_is_settled_by_the_barrier(self):
        run = finish(start(Distant, pay="apply error"))

        assert (run.status, run.failure.code) == ("compensated", "RuntimeError")
        assert "pay" not in effects("k")

    def test_a_retry_after_a_refusal_runs_the_command_afresh(self):
        run = finish(start(Distant, send=["reject", "apply"]))
        assert run.status == "failed"

        run.retry()

        assert finish(run).status == "completed"
        assert effects("k").count("send") == 1


class TestCallbacks:
    @staticmethod
    def waiting(**does):
        run = start(CalledBack, **does).wait(until=lambda run: run.status == "waiting")
        return run, reached("k", "render").detail["token"]

    def test_the_token_is_stable_and_the_first_answer_counts(self):
        run, token = self.waiting(render=["error", "apply"])
        assert {call.detail["token"] for call in calls("k")} == {token}
        assert [wait.step for wait in run.waiting_for()] == ["render"]

        callback(token).succeed(3)
        callback(token).succeed(4)
        callback(token).refuse("no")

        assert finish(run).result(CalledBack.render) == 3

    def test_an_answer_is_part_of_the_callers_transaction(self):
        run, token = self.waiting()
        for pages in (1, 2):
            with transaction.atomic(using="inventory"):
                callback(token).succeed(pages, using="inventory")
                transaction.set_rollback(pages == 1, using="inventory")

        assert finish(run).result(CalledBack.render) == 2

    def test_an_answer_may_come_before_the_step_has_returned(self):
        run = start(CalledBack, render="wait:go")
        callback(reached("k", "render").detail["token"]).succeed(3)

        assert finish(run).status == "completed"
        open_gate("go")

    def test_a_timeout_undoes_the_step_in_doubt_and_a_late_answer_undoes_it_again(self):
        run = finish(start(CalledBack, hurry="", discard=["say:false", "say:false", "say:true"]))
        assert (run.status, run.failure.code) == ("compensated", "timeout")

        callback(reached("k", "render").detail["token"]).succeed(3)

        assert reached("k", "discard", times=3).detail["result"] == 3

    def test_a_cancel_does_not_wait_for_the_callback(self):
        run, _ = self.waiting()
        run.cancel()

        assert finish(run).status == "compensated"
        assert trace("k") == ["render", "discard"]

    def test_wrong_tokens_and_results_are_refused(self):
        run, token = self.waiting()

        for wrong in (token[:-1], run.id.hex, "", "é" * 40, None):
            with pytest.raises(RunNotFound):
                callback(wrong)
        with pytest.raises(InvalidInput):
            callback(token).succeed("three")
        assert run.refresh().status == "waiting"

    def test_over_http(self, client, caplog):
        run, token = self.waiting()

        def post(body, token=token):
            return client.post(f"/sagas/callback/{token}", body, content_type="application/json")

        assert post({"result": 1}, token=token[::-1]).status_code == 404
        assert client.get(f"/sagas/callback/{token}").status_code == 405
        for bad in ({}, {"result": "x"}, {"reslt": 1}, b"\xff", b'{"result":' + b"[" * 100_000):
            assert post(bad).status_code == 400
        assert post({"result": "x" * 2**21}).status_code == 413
        assert token not in caplog.text
        assert post({"refused": {"code": "bad_file"}}).status_code == 202
        assert (finish(run).status, run.failure.code) == ("compensated", "bad_file")
        assert trace("k") == ["render"]
