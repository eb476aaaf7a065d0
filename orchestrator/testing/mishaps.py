"""Which mishaps are worth trying on an attempt, or at a wait."""

from collections.abc import Callable, Collection, Iterator

from orchestrator.core.values import Op
from orchestrator.execution.executor import Execution
from orchestrator.testing.schedules import Mishap
from orchestrator.testing.tasks import Task
from orchestrator.testing.trials import Trial

_ANYWHERE = ("error", "crash_before", "crash_after", "duplicate")
_INTERRUPTIONS = ("cancel", "deadline")
# The others each tell a whole story, whose timing a second fault at random would only spoil.
_COMBINED = frozenset(
    {*_ANYWHERE, *_INTERRUPTIONS, "refuse", "errors", "lose_reply", "lose_replies"}
    | {"late", "overtaken"}
)
# An undo's reply is lost, and then its action's success arrives.
_LOST_REPLIES = {"late": "lose_reply", "slow_report": "lose_second_reply"}


def labels_in(trials: list[Trial]) -> list[str]:
    return list(dict.fromkeys(label for trial in trials for label in trial.labels))


def combines(trial: Trial, mishap: Mishap) -> bool:
    """Whether it may be drawn for a random combination."""
    if mishap.kind not in _COMBINED:
        return False
    return not _LOST_REPLIES.keys() & _on_its_step(trial, trial.tasks[mishap.label])


def on_attempts(
    label: str, trials: list[Trial], *, deadline: bool
) -> Iterator[tuple[Trial, Mishap]]:
    """Each with the trial to add it to. An undo's come after a success, and after a doubt."""
    reaching = [trial for trial in trials if label in trial.tasks]
    if not reaching or label not in reaching[0].representatives:
        return
    task = reaching[0].tasks[label]

    def way(*how: str) -> list[Trial]:
        return [trial for trial in reaching if _on_its_step(trial, task) == how][:1]

    for trial in way() + way("lose_replies") or reaching[:1]:
        yield from ((trial, Mishap(label, kind)) for kind in _kinds(task, deadline=deadline))
    if task.role == "undo" and task.external:
        for action, undo in _LOST_REPLIES.items():
            yield from ((trial, Mishap(label, undo)) for trial in way(action))


def at_stop(
    label: str, trial: Trial, lacks: Callable[[str, object], bool], excused: Collection[object]
) -> Iterator[Mishap]:
    """`lacks` says whether a saga's method has still not run, after the mishaps so far."""
    stop = trial.stops[label]
    code, chosen = stop.code, label in trial.representatives
    if stop.step.policy.external:
        kinds = ("result_after_timeout", "result_after_refusal") if chosen else ()
        yield from (Mishap(label, kind) for kind in kinds)
        return
    if code.undo and (chosen or lacks(stop.owner, code.undo)):
        yield Mishap(label, "cancel_after")
        if trial.has_deadline:
            yield Mishap(label, "deadline_after")
    if code.late and stop.answered and code.late not in excused and code.step not in excused:
        if chosen or lacks(stop.owner, code.late):
            yield Mishap(label, "signal_late")
        # A second signal asks more of the invariant, so it is sent only where nothing else will do.
        if lacks(stop.owner, code.late):
            yield Mishap(label, "signal_twice")


def _kinds(task: Task, *, deadline: bool) -> list[str]:
    kinds = ["refuse"] * task.can_refuse + [*_ANYWHERE] + ["lose_reply"] * task.external
    if task.can_run_out:
        kinds += ["errors", *["lose_replies"] * task.external, "late"]
    if task.role == "handler" or not (task.can_run_out or task.role == "check"):
        kinds.append("overtaken")
    if task.role in ("action", "handler"):
        kinds += ["cancel", *["deadline"] * deadline]
    return kinds + _landings(task)


def _landings(task: Task) -> list[str]:
    """The ways for a request to land after its timeout. A barrier stops all but a call's."""
    work = task.work()
    if not (isinstance(work, Execution) and work.policy.calls) or task.role == "check":
        return []
    if task.role == "undo":
        return ["unheard", "straggler", "straggler_unheard"]
    if work.job.ref.op is not Op.DO:
        return []
    if work.code.undo is None:
        return ["unheard"] * (work.step is work.definition.plan.pivot)
    return ["later", "slow_report", "unheard", "unheard_later"]


def _on_its_step(trial: Trial, task: Task) -> tuple[str, ...]:
    struck = (m for m in trial.schedule.mishaps if m.kind not in _INTERRUPTIONS)
    tasks = trial.tasks
    return tuple(m.kind for m in struck if m.label in tasks and tasks[m.label].step == task.step)
