"""The buttons with which a saga's page offers each hold's answers."""

from collections.abc import Callable, Iterator
from typing import Any

from orchestrator.admin.actions import ACTIONS
from orchestrator.api.holds import Hold
from orchestrator.api.operations.answering import in_words
from orchestrator.core.records import Response
from orchestrator.core.values import Op


def buttons(hold: Hold, user: Any, link: Callable[..., str]) -> Iterator[tuple[str, str]]:
    """The label and address of each answer that the hold lists and the user may give."""
    for answer in hold.answers:
        action, given = _action(hold, answer)
        if ACTIONS[action].allows(user):
            yield in_words(answer).capitalize(), link(action, hold=hold.number, **given)


def _action(hold: Hold, answer: Response) -> tuple[str, dict[str, object]]:
    if answer is Response.RETRY:
        return "retry", {}
    if hold.job.op is Op.LATE:
        return "dismiss", {"number": hold.item + 1}
    given: dict[str, object] = {"step": hold.step, "outcome": answer.value, "item": hold.item}
    if hold.job.op is Op.UNDO:
        return "mark_undone", given
    # A link that leaves a field out leads to the form, and any other straight to the preview.
    return "settle", given if answer is Response.DONE else {**given, "result": ""}
