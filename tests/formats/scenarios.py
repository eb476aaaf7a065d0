"""Every kind of rest: how the release came to it, and how it must end after the upgrade.

The function under `@rest` runs in the release, when the dump is recorded. `then` runs in the
tests: its actions come one to a round, the first before any worker has started. In the books,
"charge" is an effect that stands, and "-charge" one that was reversed once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from orchestrator import WrongStatus, dead_letters, pause, resume
from tests.formats import sagas as s
from tests.formats.sagas import ROUND, TIMER
from tests.formats.world import SERVICE, world

SCENARIOS = {}
DONE, UNDONE = "completed", "compensated"
#: For a job that runs no step's method, such as a preparation or a child's start.
UNNAMED = ""
SOLD = "reserve charge capture ship file"
REFUNDED = "-reserve -charge"


@dataclass(frozen=True)
class Scenario:
    name: str
    cls: type
    status: str | None
    books: list[str]
    then: tuple[Callable, ...]
    before: Callable


def rest(cls, status, books, *then):
    def register(before):
        name = before.__name__
        assert name not in SCENARIOS
        SCENARIOS[name] = Scenario(name, cls, status, sorted(books.split()), then, before)

    return register


def after_work(name, cls, status, books, *then, time=timedelta(0), **moves):
    """A saga that has gone as far as it can in a world that makes these moves."""
    _named(name, rest(cls, status, books, *then), moves, lambda old: old.work(time))


def after_attempt(name, cls, method, status, books, *then, times=1, **moves):
    """A saga whose workers stopped just after an attempt at a method."""
    register = rest(cls, status, books, *then)
    _named(name, register, moves, lambda old: old.work_until(method, times=times))


def in_attempt(name, cls, method, status, books, *then, **moves):
    """Two sagas whose worker died in a method: before its effect, and after."""
    for effect, suffix in ((False, "before_its_effect"), (True, "after_its_effect")):
        _named(
            f"{name}_{suffix}",
            rest(cls, status, books, *then),
            moves,
            lambda old, effect=effect: old.die_in(method, effect=effect),
        )


def _named(name, register, moves, drive):
    def before(old):
        old.script(**moves)
        old.start()
        drive(old)

    before.__name__ = name
    register(before)


# What is done or checked after the upgrade


def wait(new):
    """A round goes by."""


def is_(status, code=None):
    def check(new):
        run = new.run
        failure = run.undo_failure or run.failure
        assert (run.status, code and failure and failure.code) == (status, code), run.timeline()

    return check


def both(*actions):
    return lambda new: [action(new) for action in actions]


def later(*actions):
    """For a saga that must not move by itself: see that it has not, and then act."""
    return wait, both(_has_not_moved, *actions)


def _has_not_moved(new):
    assert new.books == new.books_at_first
    for status, run in new.runs_at_first():
        assert run.status == status, run.timeline()


def go(new):
    new.go()


def cancel(new):
    new.run.cancel("changed my mind")


def retry(new):
    new.run.retry("fixed", actor="ada")


def retry_is_refused(new):
    try:
        new.run.retry()
    except WrongStatus:
        return
    raise AssertionError("A plain retry was accepted.")


def resolve(step, **verdict):
    return lambda new: new.run.resolve(step, **verdict)


def call_back(name):
    return lambda new: new.call_back(name)


def by_hand(name):
    return lambda new: new.reverse_by_hand(name)


def has(step, result):
    def check(new):
        assert new.run.result(step) == result

    return check


def dismiss(new):
    (late,) = new.run.late_signals()
    new.run.dismiss(late)


def second_goes(new):
    new.second.signal("go", 1)


def second_is(status):
    def check(new):
        assert new.second.status == status

    return check


def replay(new):
    _letter(new).replay()


def discard(new):
    _letter(new).discard()


def _letter(new):
    (letter,) = (each for each in dead_letters() if each.key.endswith(new.order))
    return letter


#: A timer is still running after two rounds, and has run out after three.
TIMER_RUNS_OUT = (wait, wait, is_("waiting"))


# Going forward


@rest(s.Order, DONE, SOLD)
def pending(old):
    old.start()


@rest(s.Order, DONE, SOLD)
def start_in_an_outbox(old):
    old.leave_outboxes()
    old.start(using=SERVICE)


after_attempt("between_steps", s.Order, "charge", DONE, SOLD)
in_attempt("database_step_running", s.Order, "reserve", DONE, SOLD)
in_attempt("external_step_running", s.Order, "charge", DONE, SOLD)
in_attempt("pivot_running", s.Order, "capture", DONE, SOLD)
after_attempt("backing_off", s.Order, "charge", DONE, SOLD, charge="pending")
after_attempt("backing_off_in_a_database", s.Order, "reserve", DONE, SOLD, reserve="error")
after_attempt("backing_off_in_doubt", s.Order, "charge", DONE, SOLD, charge="error")
after_attempt("backing_off_after_a_lost_reply", s.Order, "charge", DONE, SOLD, charge="lost")
after_attempt("in_doubt_then_cancelled", s.Order, "charge", UNDONE, REFUNDED, cancel, charge="lost")
after_attempt("settling", s.Order, "reserve", UNDONE, "", times=2, reserve="error")
after_attempt("parallel_branches", s.Parallel, "charge", DONE, "reserve charge wrap file")
after_attempt("skipped_step", s.Parallel, UNNAMED, DONE, "reserve charge file", wanted="junk")
after_attempt(
    "preparing_again", s.Parallel, UNNAMED, DONE, "reserve charge wrap file", wanted="error"
)


@rest(s.Order, UNDONE, REFUNDED, cancel)
def running_then_cancelled(old):
    old.start()
    old.die_in("charge", effect=True)


@rest(s.Order, UNDONE, "-reserve")
def settling_an_attempt_that_committed(old):
    old.start()
    old.simulation.lose_reply(s.Order.reserve)
    old.work_until("reserve")
    cancel(old)
    old.apply_notices()


after_attempt("checking", s.Checked, "capture", DONE, "reserve capture", times=2, capture="lost")
after_attempt(
    "checking_nothing", s.Checked, "capture", UNDONE, "-reserve", times=2, capture="error"
)
after_attempt("between_two_checks", s.Checked, "captured", UNDONE, "-reserve", capture="error")
in_attempt("check_running", s.Checked, "captured", DONE, "reserve capture", capture="lost")
after_attempt("polling", s.Polled, "charge", DONE, "reserve charge", charge="pending")
after_attempt(
    "polling_then_cancelled", s.Polled, "charge", UNDONE, "-reserve", cancel, charge="pending"
)
after_work("awaiting_a_callback", s.CalledBack, DONE, "reserve charge", *later(call_back("charge")))
after_work("awaiting_a_callback_in_vain", s.CalledBack, UNDONE, "-reserve", *TIMER_RUNS_OUT)
after_work("awaiting_a_refusal", s.CalledBack, UNDONE, "-reserve", lambda new: new.refuse("charge"))

# Remote steps. "@pick" is the participant's side of "pick".

in_attempt("command_sent", s.Remote, "@pick", DONE, "pick capture")
in_attempt("undo_command_sent", s.Remote, "@put_back", UNDONE, "-pick", capture="refuse")


@rest(
    s.Remote,
    DONE,
    "pick capture",
    both(lambda new: new.deliver_replies(), has("pick", "pick of reply_on_its_way")),
)
def reply_on_its_way(old):
    old.start()
    old.work_until("@pick")
    old.keep_replies()


@rest(s.Remote, UNDONE, "-pick", *later(resolve("put_back", done=True)))
def no_record(old):
    old.script(capture="refuse")
    old.start()
    old.work_until("capture")
    old.sql("DELETE FROM orchestrator_idempotency_record", SERVICE)
    old.work()
    is_("compensation_failed", "no_record")(old)
    old.sql("INSERT INTO formats_entry VALUES ('no_record', 'pick', true)", SERVICE)


# Pauses, breakers and limits


@rest(s.Order, DONE, SOLD, *later(lambda new: new.run.resume()))
def paused(old):
    old.start()
    old.work_until("reserve")
    old.run.pause("looking into it", actor="ada")
    old.work()


@rest(s.Order, UNDONE, REFUNDED, *later(lambda new: new.run.resume()))
def paused_while_undoing(old):
    old.script(capture="refuse")
    old.start()
    old.work_until("capture")
    old.run.pause()
    old.work()


@rest(s.PausedType, DONE, "reserve charge", *later(lambda new: resume(saga=s.PausedType.name)))
def type_paused(old):
    pause(saga=s.PausedType.name)
    old.start()
    old.work()


@rest(s.PausedQueue, DONE, "capture", *later(lambda new: resume(queue="formats.paused")))
def queue_paused(old):
    pause(queue="formats.paused")
    old.start()
    old.work()


@rest(s.Broken, DONE, "capture capture")
def held_by_a_breaker(old):
    old.script(capture="error")
    old.start()
    old.work_until("capture")
    old.start(second=True)
    old.idle(timedelta(seconds=5))
    old.work_now()


@rest(s.Rationed, DONE, "capture capture", wait, wait, second_is("waiting"))
def held_by_a_rate_limit(old):
    old.start()
    old.work()
    old.start(second=True)
    old.work_now()


@rest(s.OneAtOnce, DONE, "capture capture")
def held_behind_a_dead_worker(old):
    old.start()
    old.die_in("capture", effect=True)
    old.start(second=True)
    old.work_now()


@rest(s.Rationed, DONE, "capture capture")
def call_unread(old):
    old.start()
    old.work()
    old.start(second=True)
    old.work_now()
    old.idle(TIMER + ROUND)
    old.leave_notices()
    old.wake_gates()


# Locks


def _two_in_line(old):
    old.start()
    old.work()
    old.start(second=True)
    old.work()


@rest(s.Locking, DONE, "reserve reserve", *later(go, second_goes))
def holding_and_awaiting_a_lock(old):
    _two_in_line(old)


@rest(s.Locking, DONE, "reserve reserve", second_goes)
def lock_grant_unread(old):
    _two_in_line(old)
    old.go()
    old.leave_notices()
    old.apply_notices()


@rest(s.Locking, UNDONE, "-reserve reserve", second_goes)
def lock_loss_unread(old):
    old.start()
    old.work()
    old.sql("DELETE FROM orchestrator_lock")
    old.start(second=True)
    old.work()
    old.tend_locks()


def _outsider_goes(new):
    s.Locking.get(new.second_key).signal("go", 1)


@rest(s.LockingParent, DONE, "reserve reserve", *later(go, _outsider_goes))
def holding_a_finished_childs_lock(old):
    old.start()
    old.work()
    old.child.signal("go", 1)
    old.start(s.Locking, second=True)
    old.work()


def _child_goes(new):
    new.child.signal("go", 1)


@rest(s.LockingParent, DONE, "reserve reserve", *later(go, _child_goes, _outsider_goes))
def child_holding_a_lock(old):
    old.start()
    old.work()
    old.start(s.Locking, second=True)
    old.work()


@rest(s.LockingParent, DONE, "reserve reserve", *later(go, _child_goes, _outsider_goes))
def child_awaiting_a_lock(old):
    old.start(s.Locking, second=True)
    old.work()
    old.start()
    old.work()


_SHIPPED = "reserve reserve file ship"


@rest(s.Impatient, DONE, _SHIPPED, *later(is_("failed", "locked"), _outsider_goes), retry)
def denied_a_lock(old):
    old.start(s.Locking, second=True)
    old.work()
    old.start()
    old.work()


@rest(s.Impatient, DONE, _SHIPPED, wait, both(is_("failed", "locked"), _outsider_goes), retry)
def lock_denial_unread(old):
    old.start(s.Locking, second=True)
    old.work()
    old.start()
    old.work_until("file")
    old.leave_notices()
    old.work_until(UNNAMED)


# Waits and signals


def pays(amount, **options):
    return lambda new: new.run.signal("paid", amount, **options)


after_work("awaiting_a_signal", s.Waiting, DONE, "reserve", *later(go), has("go", 1))
after_work("awaiting_a_signal_in_vain", s.Waiting, UNDONE, "-reserve", *TIMER_RUNS_OUT)
after_work("asking", s.Asking, DONE, "reserve", *later(lambda new: new.decide("yes")))
after_work("asking_for_a_no", s.Asking, UNDONE, "-reserve", lambda new: new.decide("no"))
after_work("sleeping", s.Sleeping, DONE, "reserve", *TIMER_RUNS_OUT)
after_work("computed_deadline", s.Computed, DONE, "reserve", *TIMER_RUNS_OUT, has("go", 0))


def _part_paid(old):
    old.start()
    pays(3, id="first")(old)
    pays(4, id="second")(old)
    old.work()


@rest(s.Collecting, DONE, "reserve", *later(pays(3, id="first"), pays(5)), has("paid", [3, 4, 5]))
def collecting_signals(old):
    _part_paid(old)


@rest(s.Collecting, UNDONE, "-reserve send_back3 send_back4", *TIMER_RUNS_OUT)
def collecting_signals_in_vain(old):
    _part_paid(old)


@rest(s.Waiting, DONE, "reserve", wait, has("go", 1))
def early_signal(old):
    old.start()
    old.go()
    old.apply_notices()


@rest(s.Asking, UNDONE, "-reserve", *TIMER_RUNS_OUT)
def with_a_deadline(old):
    old.start(deadline=TIMER)
    old.work()


@rest(s.WaitingAfterPivot, DONE, "file", *later(go))
def overdue(old):
    old.start(deadline=timedelta(minutes=1))
    old.work(timedelta(minutes=2))


@rest(s.Waiting, UNDONE, "-reserve", *later(dismiss))
def late_signal_with_no_handler(old):
    old.start()
    old.work(TIMER + ROUND)
    old.go()
    old.work()


def _paid_late(old):
    old.start()
    old.work(TIMER + ROUND)
    pays(7)(old)


@rest(s.Collecting, UNDONE, "-reserve send_back7")
def late_signal_being_handled(old):
    _paid_late(old)
    old.die_in("send_back", effect=True)


@rest(s.Collecting, UNDONE, "-reserve send_back7", *later(retry))
def late_signal_whose_handler_failed(old):
    old.script(send_back7="lost")
    _paid_late(old)
    old.work()


@rest(s.Collecting, UNDONE, "-reserve send_back7 send_back8", *later(pays(8)))
def late_signal_handled(old):
    _paid_late(old)
    old.work()


# Items

_BOOKED, _UNBOOKED = "a b c d file", "-a -b -c -d"
after_attempt("items_midway", s.Items, "book[1]", DONE, _BOOKED)
after_attempt("items_midway_then_cancelled", s.Items, "book[1]", UNDONE, "-a -b", cancel, b="lost")
in_attempt("item_running", s.Items, "book[2]", DONE, _BOOKED)
after_attempt("items_midway_undoing", s.Items, "unbook[2]", UNDONE, _UNBOOKED, file="refuse")
after_attempt("items_undoing_after_a_refusal", s.Items, "book[2]", UNDONE, "-a -b", c="refuse")
after_work("item_undo_failed", s.Items, UNDONE, _UNBOOKED, *later(retry), file="refuse", unc="lost")


def _one_item_of_three(old):
    old.script(b="refuse")
    old.start()
    old.work()
    old.call_back("a")
    old.refuse("c")
    old.work()


@rest(s.Partial, DONE, "a", *later(go), has("book", ["a 0"]))
def partial(old):
    _one_item_of_three(old)


@rest(s.Partial, UNDONE, "-a", cancel)
def partial_then_cancelled(old):
    _one_item_of_three(old)


@rest(s.Partial, DONE, "a c", *later(call_back("a")), go, has("book", ["a 1", "c 0"]))
def partial_midway(old):
    old.script(b="refuse")
    old.start()
    old.work()
    old.call_back("c")
    old.work()


_LATE = is_("failed", "late_success")
_ITEM_SETTLED = both(_LATE, resolve("book", done=True, item=2))


@rest(s.Partial, DONE, "a c", call_back("c"), _ITEM_SETTLED)
def completed_with_an_item_that_comes_late(old):
    _one_item_of_three(old)
    old.go()
    old.work()


@rest(s.Partial, UNDONE, "-a -c", *later(_ITEM_SETTLED), cancel)
def late_success_at_an_item(old):
    _one_item_of_three(old)
    old.call_back("c")
    old.work()


# Families: a root, its child and its grandchild

after_attempt("grandchild_pending", s.Root, UNNAMED, DONE, "reserve charge", go, times=2)
in_attempt("grandchild_running", s.Root, "charge", DONE, "reserve charge", go)
after_work("children_completed", s.Root, DONE, "reserve charge", *later(go))
after_work("children_completed_then_cancelled", s.Root, UNDONE, REFUNDED, cancel)
after_work(
    "child_failed", s.Retrying, DONE, "file -reserve reserve charge", *later(retry), charge="refuse"
)


@rest(s.Root, DONE, "reserve charge", go)
def childs_ending_unread(old):
    old.start()
    old.leave_notices()
    old.work_until("charge")


@rest(s.Root, UNDONE, "-reserve")
def childs_failure_unread(old):
    old.script(charge="refuse")
    old.start()
    old.leave_notices()
    old.work_until("release")


@rest(s.Root, UNDONE, REFUNDED)
def recall_unread(old):
    old.start()
    old.die_in("charge", effect=True)
    cancel(old)
    old.leave_notices()
    old.apply_notices()


@rest(s.Root, UNDONE, REFUNDED)
def children_being_recalled(old):
    old.start()
    old.die_in("charge", effect=True)
    cancel(old)
    old.work_now()


def _family_cancelled(old):
    old.start()
    old.work()
    cancel(old)


@rest(s.Root, UNDONE, REFUNDED)
def unwind_unread(old):
    _family_cancelled(old)
    old.leave_notices()
    old.apply_notices()


@rest(s.Root, UNDONE, REFUNDED)
def children_being_undone(old):
    _family_cancelled(old)
    old.work_until("refund")


@rest(s.Root, UNDONE, REFUNDED, wait, lambda new: new.child.children()[0].retry())
def grandchilds_undo_failed(old):
    old.script(refund="lost")
    _family_cancelled(old)
    old.work()


@rest(s.Retrying, DONE, "file -reserve reserve charge")
def child_replaced_by_a_retry(old):
    old.script(charge="refuse ok")
    old.start()
    old.work()
    retry(old)
    old.die_in("charge", effect=True)


# Turning round and undoing


@rest(s.CalledBackPivot, DONE, "reserve capture", *later(call_back("capture")))
def cancel_waiting_for_a_pivot_that_succeeds(old):
    old.start()
    old.work()
    cancel(old)
    old.work()


@rest(
    s.CalledBackPivot,
    UNDONE,
    "-reserve",
    *later(lambda new: new.refuse("capture")),
    is_(UNDONE, "cancelled"),
)
def cancel_waiting_for_a_pivot_that_is_refused(old):
    old.start()
    old.work()
    cancel(old)
    old.work()


after_attempt("undoing", s.Order, "capture", UNDONE, REFUNDED, capture="refuse")
after_attempt("undoing_midway", s.Order, "refund", UNDONE, REFUNDED, capture="refuse")
after_attempt("undoing_in_doubt", s.Order, "charge", UNDONE, REFUNDED, times=2, charge="lost")
after_attempt(
    "undo_backing_off", s.Order, "refund", UNDONE, REFUNDED, capture="refuse", refund="lost"
)
after_attempt("between_an_undos_looks", s.Order, "refund", UNDONE, "-reserve", charge="error")
in_attempt("external_undo_running", s.Order, "refund", UNDONE, REFUNDED, capture="refuse")
in_attempt("database_undo_running", s.Order, "release", UNDONE, REFUNDED, capture="refuse")


def _given_up(old):
    """A charge whose callback is still to come is cancelled."""
    old.start()
    old.work()
    cancel(old)


@rest(s.CalledBack, UNDONE, REFUNDED, lambda new: new.carry_out("charge"))
def between_an_undos_looks_as_the_charge_lands(old):
    _given_up(old)
    old.work_until("refund")


@rest(s.CalledBack, UNDONE, REFUNDED, call_back("charge"))
def between_an_undos_looks_as_the_result_comes(old):
    _given_up(old)
    old.work_until("refund")


def _succeeded_late(old):
    _given_up(old)
    old.work()
    old.call_back("charge")


@rest(s.CalledBack, UNDONE, REFUNDED)
def undo_queued_again(old):
    _succeeded_late(old)
    old.apply_notices()


@rest(s.CalledBack, UNDONE, REFUNDED)
def undo_running_again(old):
    _succeeded_late(old)
    old.die_in("refund", effect=True)


@rest(s.CalledBack, UNDONE, REFUNDED, *later(call_back("charge")))
def undone_again(old):
    _succeeded_late(old)
    old.work()


# Starting over, and upgrades


def _stale_once(old):
    old.script(file="stale ok")
    old.start()
    old.go()


@rest(s.Restarting, DONE, "-charge charge file")
def undoing_to_start_over(old):
    _stale_once(old)
    old.work_until("file")


@rest(s.Restarting, DONE, "-charge charge file")
def about_to_start_over(old):
    _stale_once(old)
    old.work_until("refund")


@rest(s.Restarting, DONE, "-charge charge file")
def second_generation(old):
    _stale_once(old)
    old.die_in("charge", effect=True, times=2)


@rest(s.Restarting, UNDONE, "-charge -charge apologise", cancel)
def second_generation_then_cancelled(old):
    _stale_once(old)
    old.work_until("charge", times=2)


def _on_the_old_version(old):
    old.start(s.RenamedV1)
    old.work()


@rest(s.Renamed, DONE, "charge", *later(go), has("bill", "charge 0"))
def upgraded(old):
    _on_the_old_version(old)
    old.run.upgrade()


@rest(s.Renamed, UNDONE, "-charge", cancel)
def upgraded_then_cancelled(old):
    _on_the_old_version(old)
    old.run.upgrade()


@rest(s.Renamed, UNDONE, "-charge")
def upgraded_and_undoing(old):
    _on_the_old_version(old)
    old.run.upgrade()
    cancel(old)
    old.die_in("refund", effect=True)


@rest(s.Renamed, UNDONE, "-charge", lambda new: new.run.upgrade(), cancel)
def still_to_be_upgraded(old):
    _on_the_old_version(old)


# Stopped for a person

after_work("refused", s.Order, DONE, SOLD, *later(retry), ship="refuse")
after_work("refused_in_a_database", s.Order, DONE, SOLD, *later(retry), file="refuse")
after_work("exhausted", s.Order, DONE, SOLD, *later(retry), ship="pending")
after_work("exhausted_in_a_database", s.Order, DONE, SOLD, *later(retry), file="error")
after_work("exhausted_in_doubt", s.Order, DONE, SOLD, *later(retry), ship="lost")
after_work("pivot_in_doubt", s.Order, DONE, SOLD, *later(retry), capture="lost")
after_work(
    "pivot_in_doubt_and_done",
    s.Order,
    DONE,
    SOLD,
    *later(resolve("capture", done=True, result="found")),
    has("capture", "found"),
    capture="lost",
)
after_work(
    "pivot_in_doubt_and_not_done",
    s.Order,
    UNDONE,
    REFUNDED,
    *later(resolve("capture", done=False)),
    capture="error",
)
after_work(
    "check_failed",
    s.Checked,
    DONE,
    "reserve capture",
    *later(retry),
    capture="lost",
    captured="error",
)
after_work(
    "key_expired_while_stopped",
    s.Order,
    DONE,
    SOLD,
    *later(retry_is_refused, resolve("ship", done=True, result="found")),
    time=timedelta(days=2),
    ship="lost",
)
after_work(
    "unstorable_result",
    s.Order,
    DONE,
    SOLD,
    *later(resolve("ship", done=True, result="found")),
    ship="junk",
)
after_work(
    "wait_timed_out",
    s.WaitingAfterPivot,
    DONE,
    "file",
    *later(retry),
    both(is_("waiting"), go),
    time=TIMER + ROUND,
)


@rest(
    s.Order,
    DONE,
    SOLD,
    *later(is_("failed", "key_expired"), retry_is_refused, resolve("ship", done=False)),
)
def key_expired(old):
    old.script(ship="error")
    old.start()
    old.work_until("ship")
    old.idle(timedelta(days=2))
    old.work()


after_work("preparation_failed", s.Prepared, DONE, "file ship", *later(retry), wanted="refuse")
after_work(
    "undo_failed", s.Order, UNDONE, REFUNDED, *later(retry), capture="refuse", refund="refuse"
)
after_work(
    "undo_failed_in_a_database",
    s.Order,
    UNDONE,
    REFUNDED,
    *later(retry),
    capture="refuse",
    release="refuse",
)
after_work(
    "undo_failed_in_doubt",
    s.Order,
    UNDONE,
    REFUNDED,
    *later(retry),
    capture="refuse",
    refund="lost",
)
after_work(
    "undo_of_a_doubt_failed",
    s.Order,
    UNDONE,
    REFUNDED,
    *later(retry),
    charge="lost",
    refund="error",
)
after_work(
    "undo_failed_and_done_by_hand",
    s.Order,
    UNDONE,
    REFUNDED,
    *later(by_hand("charge"), resolve("refund", done=True)),
    capture="refuse",
    refund="refuse",
)

_LATE_AT_AN_UNDO = is_("compensation_failed", "late_success")


@rest(
    s.Silent,
    UNDONE,
    REFUNDED,
    *later(_LATE_AT_AN_UNDO, retry_is_refused, resolve("refund", done=False)),
)
def late_success_at_an_undo(old):
    _succeeded_late(old)
    old.work()


@rest(s.Silent, UNDONE, REFUNDED, *later(_LATE_AT_AN_UNDO, resolve("refund", done=True)))
def late_success_at_an_undo_that_had_reversed_it(old):
    _given_up(old)
    old.carry_out("charge")
    old.work()
    old.call_back("charge")
    old.work()


def _pivot_given_up(old):
    old.start()
    old.work(TIMER + ROUND)
    old.run.resolve("capture", done=False)


_PIVOT_SETTLED = both(_LATE, by_hand("capture"), resolve("capture", done=True))


@rest(s.CalledBackPivot, UNDONE, "-reserve -capture", *later(_PIVOT_SETTLED))
def late_success_at_a_pivot(old):
    _pivot_given_up(old)
    old.work()
    old.call_back("capture")
    old.work()


@rest(s.CalledBackPivot, UNDONE, "-reserve -capture", *later(_PIVOT_SETTLED))
def late_success_at_a_pivot_holding_back_an_undo(old):
    _pivot_given_up(old)
    old.call_back("capture")
    old.work()


def _shipping_refused(old):
    old.start()
    old.work()
    old.refuse("ship")


@rest(s.Remedied, DONE, "file voucher")
def remedy_running(old):
    _shipping_refused(old)
    old.die_in("voucher", effect=True)


_SHIP_SETTLED = both(_LATE, resolve("ship", done=True))


@rest(s.Remedied, DONE, "file voucher ship", *later(_SHIP_SETTLED))
def late_success_at_a_remedied_step(old):
    _shipping_refused(old)
    old.work()
    old.call_back("ship")
    old.work()


def _remedy_held_back(old):
    old.script(voucher="pending")
    _shipping_refused(old)
    old.work_until("voucher")
    old.call_back("ship")
    old.work()


@rest(
    s.Remedied,
    DONE,
    "file voucher ship",
    *later(_SHIP_SETTLED),
    both(is_("failed", "held_back"), retry),
)
def remedy_held_back_and_wanted(old):
    _remedy_held_back(old)


@rest(
    s.Remedied,
    DONE,
    "file ship",
    *later(is_("failed", "held_back"), resolve("voucher", done=True, result="")),
)
def remedy_held_back_and_declined(old):
    _remedy_held_back(old)
    old.run.resolve("ship", done=True)
    old.work()


# Ended


def starts_nothing(new):
    assert not new.cls.start(new.order, key=new.order).created


after_work("completed", s.Order, DONE, SOLD, *later(starts_nothing, cancel))
after_work("compensated", s.Order, UNDONE, REFUNDED, *later(starts_nothing), capture="refuse")
after_work("compensated_in_doubt", s.Order, UNDONE, "-reserve", charge="error")
after_work("compensated_for_an_unstorable_result", s.Order, UNDONE, REFUNDED, charge="junk")


@rest(s.Order, DONE, SOLD, *later(starts_nothing))
def pruned(old):
    old.start()
    old.work()
    old.prune()


@rest(s.CalledBack, DONE, "reserve charge", *later(call_back("charge")))
def completed_and_called_back_again(old):
    old.start()
    old.work()
    old.call_back("charge")
    old.work()


@rest(s.Remedied, DONE, "file voucher ship", *later(call_back("ship")), _SHIP_SETTLED)
def completed_by_a_remedy(old):
    _shipping_refused(old)
    old.work()


@rest(s.CalledBack, UNDONE, REFUNDED, *later(call_back("charge")))
def compensated_by_an_undo_that_said_true(old):
    _given_up(old)
    old.carry_out("charge")
    old.work()


@rest(s.CalledBack, UNDONE, REFUNDED, *later(call_back("charge")))
def compensated_by_an_undo_that_said_false(old):
    _given_up(old)
    old.work()


@rest(
    s.Silent,
    UNDONE,
    REFUNDED,
    *later(call_back("charge")),
    both(_LATE_AT_AN_UNDO, resolve("refund", done=False)),
)
def compensated_by_an_undo_that_said_nothing(old):
    _given_up(old)
    old.work()


def confirm_the_refund_if_asked(new):
    if new.run.status == "compensation_failed":
        new.run.resolve("refund", done=True)


@rest(s.CalledBack, UNDONE, REFUNDED, *later(call_back("charge")), confirm_the_refund_if_asked)
def compensated_by_an_undo_marked_as_done(old):
    old.script(refund="refuse")
    _given_up(old)
    old.carry_out("charge")
    old.work()
    old.reverse_by_hand("charge")
    old.run.resolve("refund", done=True)
    old.work()


_REFUND_AGAIN = both(_LATE_AT_AN_UNDO, resolve("refund", done=False))


@rest(s.CalledBack, UNDONE, REFUNDED, *later(call_back("charge")), _REFUND_AGAIN)
def compensated_by_an_undo_marked_as_done_before_the_charge_landed(old):
    old.script(refund="refuse")
    _given_up(old)
    old.work()
    old.run.resolve("refund", done=True)
    old.work()
    world.accounts[old.order].keys.clear()  # the refusal was that key's answer


@rest(s.CalledBack, UNDONE, REFUNDED, *later(call_back("charge")), _REFUND_AGAIN)
def compensated_by_an_undo_that_said_false_after_a_doubt(old):
    old.script(refund="error ok")
    _given_up(old)
    old.work()


def _is_unconfirmed(new):
    assert [hold.kind for hold in new.run.holds()] == ["unconfirmed"]
    assert new.books == ["-reserve", "charge"]


@rest(s.CalledBack, UNDONE, REFUNDED, wait, both(_is_unconfirmed, resolve("refund", done=False)))
def second_look_running_as_the_charge_lands(old):
    _given_up(old)
    old.die_in("refund", effect=True, times=2)
    old.carry_out("charge")


@rest(s.CalledBack, UNDONE, REFUNDED, *later(lambda new: new.carry_out("charge"), retry))
def second_look_refused(old):
    old.script(refund="ok refuse")
    _given_up(old)
    old.work()
    world.accounts[old.order].keys.clear()  # the refusal was that key's answer


@rest(s.Silent, UNDONE, REFUNDED)
def answer_to_a_late_success_at_an_undo_in_an_outbox(old):
    _succeeded_late(old)
    old.work()
    old.leave_outboxes()
    old.run.resolve("refund", done=False, using=SERVICE)


@rest(s.CalledBackPivot, UNDONE, "-reserve -capture", wait, _PIVOT_SETTLED)
def answer_to_a_held_back_undo_unread(old):
    _pivot_given_up(old)
    old.call_back("capture")
    old.work()
    old.sql(f"INSERT INTO formats_entry VALUES ('{old.order}', 'reserve', true)", SERVICE)
    old.run.resolve("release", done=True)


@rest(s.Remedied, DONE, "file ship")
def remedy_declined_before_its_step_is_settled_unread(old):
    _remedy_held_back(old)
    old.run.resolve("voucher", done=True, result="")
    old.run.resolve("ship", done=True)


@rest(s.CalledBack, UNDONE, REFUNDED, *later(call_back("charge")))
def compensated_after_a_callbacks_refusal(old):
    old.start()
    old.work()
    old.refuse("charge")
    old.work()


@rest(s.CalledBackPivot, UNDONE, "-reserve -capture", *later(call_back("capture")), _PIVOT_SETTLED)
def compensated_with_a_pivot_settled_as_not_done(old):
    _pivot_given_up(old)
    old.work()


@rest(
    s.CalledBackPivot,
    DONE,
    "reserve capture",
    *later(call_back("capture")),
    both(_LATE, resolve("capture", done=True)),
)
def completed_with_a_pivot_settled_as_done(old):
    old.start()
    old.work(TIMER + ROUND)
    old.run.resolve("capture", done=True, result="found")
    old.work()


# Notices that no worker has read, in the saga database and in a service's outbox


def unread(name, cls, send, status, books, *then, **moves):
    for using, place in (("default", "unread"), (SERVICE, "in_an_outbox")):

        def drive(old, using=using):
            old.work()
            old.leave_outboxes()
            send(old, using)

        _named(f"{name}_{place}", rest(cls, status, books, *then), moves, drive)


def _pause_and_signal(old, using):
    old.run.pause(using=using)
    old.go(using=using)


def _stays_paused(new):
    assert (new.run.paused, new.books) == (True, [])
    new.run.resume()


unread(
    "cancel",
    s.Waiting,
    lambda old, db: old.run.cancel(using=db),
    UNDONE,
    "-reserve",
    wait,
    is_(UNDONE, "cancelled"),
)
unread("signal", s.Waiting, lambda old, db: old.go(using=db), DONE, "reserve")
unread("pause", s.Restarting, _pause_and_signal, DONE, "charge file", wait, _stays_paused)
unread(
    "extension",
    s.Waiting,
    lambda old, db: old.run.extend("go", by=ROUND, using=db),
    UNDONE,
    "-reserve",
    wait,
    *TIMER_RUNS_OUT,
)
unread("retry", s.Order, lambda old, db: old.run.retry(using=db), DONE, SOLD, ship="refuse")
unread(
    "resolution",
    s.Order,
    lambda old, db: old.run.resolve("capture", done=True, result="found", using=db),
    DONE,
    SOLD,
    wait,
    has("capture", "found"),
    capture="lost",
)
unread(
    "undos_resolution",
    s.Order,
    lambda old, db: [old.reverse_by_hand("charge"), old.run.resolve("refund", done=True, using=db)],
    UNDONE,
    REFUNDED,
    capture="refuse",
    refund="refuse",
)
unread(
    "callback",
    s.CalledBack,
    lambda old, db: old.call_back("charge", using=db),
    DONE,
    "reserve charge",
)


@rest(s.Asking, DONE, "reserve")
def decision_unread(old):
    old.start()
    old.work()
    old.decide("yes")


@rest(s.Waiting, UNDONE, "-reserve")
def dismissal_unread(old):
    old.start()
    old.work(TIMER + ROUND)
    old.go()
    old.work()
    dismiss(old)


@rest(s.Order, DONE, SOLD, *later(discard))
def start_as_a_dead_letter(old):
    old.start()
    old.work()
    s.Order.start("another input", key=old.order, using=SERVICE)
    old.work()


# Events, handlers and flows

after_work("holding_an_event", s.Announcing, DONE, "count", *later(go))
after_work("holding_an_event_then_cancelled", s.Announcing, UNDONE, "", cancel)


@rest(s.AnnouncingParent, DONE, "count", *later(go))
def holding_a_childs_event(old):
    old.start()
    old.work()
    _child_goes(old)
    old.work()


@rest(None, None, "count mail")
def events_in_an_outbox(old):
    old.publish(s.Sold, s.Mailed)


def handling(name, events, books, drive, *then, **moves):
    def before(old):
        old.script(**moves)
        old.publish(*events)
        drive(old)

    before.__name__ = name
    rest(None, None, books, *then)(before)


_COUNT_FIRST, _MAIL_FIRST = (s.Sold, s.Mailed), (s.Mailed, s.Sold)
handling(
    "handler_running", _COUNT_FIRST, "count mail", lambda old: old.die_in("count", effect=False)
)
handling(
    "handler_committed", _COUNT_FIRST, "count mail", lambda old: old.die_in("count", effect=True)
)
handling(
    "external_handler_running",
    _MAIL_FIRST,
    "count mail",
    lambda old: old.die_in("mail", effect=True),
)
handling(
    "handler_backing_off",
    _COUNT_FIRST,
    "count mail",
    lambda old: old.work_until("count"),
    count="error",
)
handling(
    "handler_in_doubt", _MAIL_FIRST, "count mail", lambda old: old.work_until("mail"), mail="lost"
)
handling(
    "dead_letter_refused",
    _COUNT_FIRST,
    "count mail",
    lambda old: old.work(),
    *later(replay),
    count="refuse",
)
handling(
    "dead_letter_exhausted",
    _COUNT_FIRST,
    "mail",
    lambda old: old.work(),
    *later(discard),
    count="error",
)
handling(
    "dead_letter_in_doubt",
    _MAIL_FIRST,
    "count mail",
    lambda old: old.work(),
    *later(replay),
    mail="lost",
)


def publishes(*events):
    return lambda new: new.publish(*events)


@rest(s.Followed, DONE, "", *later(publishes(s.Closed)))
def flow_running(old):
    old.publish(s.Opened)
    old.work()


@rest(s.Followed, UNDONE, "", *later(publishes(s.Dropped)), is_(UNDONE, "spoiled"))
def flow_undoing(old):
    old.publish(s.Opened, s.Spoiled)
    old.work()


@rest(s.Followed, DONE, "", *later(publishes(s.Closed)))
def flow_overdue(old):
    old.publish(s.Opened)
    old.work(TIMER + ROUND)


@rest(s.Followed, DONE, "")
def flow_completed(old):
    old.publish(s.Opened, s.Closed)
    old.work()
