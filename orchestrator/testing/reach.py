"""Which steps and methods an exploration never ran, and so says nothing about."""

import warnings
from collections.abc import Collection

from orchestrator.api import definitions
from orchestrator.api.run import Run
from orchestrator.core.plan import StepPlan
from orchestrator.core.state import Phase, Progress
from orchestrator.testing.trials import Trial
from orchestrator.testing.unrun import Gap, unrun_methods


def gaps_in(trials: list[Trial], *, ignoring: Collection[Run]) -> list[Gap]:
    """In the sagas and subscribers that the trials ran, children included."""
    runs = [run for trial in trials for run in trial.runs if run not in ignoring]
    ran = {label for trial in trials for label in trial.steps}
    skipped: set[str] = set()
    steps: dict[str, tuple[str, tuple[object, ...]]] = {}
    for run in runs:
        definition = definitions.started_on(run._saga)
        for step in definition.plan.steps:
            label, name = f"{run.name}.{step.name}", f"{definition.saga.__name__}.{step.name}"
            steps[label] = name, (definition.code[step.name].step,)
            if (progress := run._state.steps.get(step.name)) is None:
                continue
            if _was_skipped(step, progress):
                skipped.add(label)
            elif progress.phase in (Phase.ACTING, Phase.SKIPPED) and not _has_attempts(step):
                ran.add(label)
    gaps = [Gap(x, *steps[x], skipped=x in skipped) for x in steps if x not in ran]
    unrun_steps = {gap.label for gap in gaps}
    return gaps + list(unrun_methods(trials, runs, unrun_steps))


def object_to(gaps: list[Gap], *, expected: Collection[object]) -> None:
    """Skipping may be just what the test's input is for, so that only warns."""
    gaps = [gap for gap in gaps if not any(each in expected for each in gap.excused_by)]
    if missed := [gap for gap in gaps if not (gap.skipped or gap.why)]:
        raise AssertionError(
            f"No schedule reached {_list(missed)}, so nothing there was tested. Even with no "
            "fault, the saga ends sooner. If a wait times out, answer it in when_waiting=. If a "
            f"step refuses, change what `start` sets up. If this is meant, {_excuse(missed)}"
        )
    if methods := [gap for gap in gaps if gap.why]:
        raise AssertionError(
            "No schedule ran these to a successful end, so nothing shows that they work:\n"
            + "".join(f"  {gap.name}: {gap.why}\n" for gap in methods)
            + f"If this is meant, {_excuse(methods)}"
        )
    if gaps:
        warnings.warn(
            f"Every schedule skipped {_list(gaps)}, so nothing there was tested. Explore another "
            f"input too. To silence this, {_excuse(gaps)}",
            stacklevel=3,
        )


def _was_skipped(step: StepPlan, progress: Progress) -> bool:
    # A wait with no `when` is marked as skipped once it has waited in vain.
    if progress.phase is Phase.SKIPPED:
        return step.conditional or step.wait is None
    return progress.phase is Phase.ACTING and not progress.count


def _has_attempts(step: StepPlan) -> bool:
    return step.acts and step.wait is None and step.child is None


def _list(gaps: list[Gap]) -> str:
    return ", ".join(gap.name for gap in gaps)


def _excuse(gaps: list[Gap]) -> str:
    return f"pass unreached=[{_list(gaps)}]."
