"""Choosing the holds that an operator means, for an answer under its own name."""

from orchestrator.api.holds import Hold
from orchestrator.api.run import Run
from orchestrator.core.records import Response
from orchestrator.core.values import Op
from orchestrator.errors import InvalidInput, WrongStatus


def numbered(run: Run, number: int) -> Hold:
    if hold := next((each for each in run.holds() if each.number == number), None):
        return hold
    raise WrongStatus(
        f"It has no hold {number}. That one has been answered, or something new is known about "
        "it. Look at the saga again."
    )


def at_step(run: Run, op: Op, step: str, *, item: int | None, number: int | None) -> list[Hold]:
    """Those on its action alone, or on its undo alone. With no `item`, on any."""
    among = run.holds() if number is None else [numbered(run, number)]
    found = [h for h in among if (h.step, h.job.op) == (step, op) and item in (None, h.item)]
    if not found:
        what = "undo" if op is Op.UNDO else "action"
        raise WrongStatus(f"No {what} of {step!r} is waiting for a person.")
    return found


def taking(answer: Response, holds: list[Hold], *, with_result: bool = False) -> list[Hold]:
    """Those that list the answer. Raises if none does, or if several would share a result."""
    if not (found := [hold for hold in holds if answer in hold.answers]):
        first = holds[0]
        raise WrongStatus(
            f"{in_words(answer).capitalize()} is no answer to hold {first.number}. {first.way_out}"
        )
    if with_result and answer is not Response.DONE:
        raise InvalidInput("Only an action that is settled as done takes a result.")
    if with_result and len(found) > 1:
        raise InvalidInput(
            f"{len(found):,} items of {found[0].step!r} need a person, and a result belongs to "
            "one. Name the item."
        )
    return found


def in_words(answer: Response) -> str:
    return answer.replace("_", " ")
