"""Format 1's events, each as the nearest of today's."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from orchestrator.core import events as e
from orchestrator.core.records import HoldKind
from orchestrator.core.values import Failure, Op, Ref
from orchestrator.formats.old_state import EVIDENCE

_VERDICTS = {
    "found": "succeeded: it found the effect and reversed it",
    "nothing": "succeeded: there was nothing to reverse",
    "barred": "succeeded: the action never happened, and now cannot",
    "silent": "succeeded, without saying whether it found anything",
}


class Told(NamedTuple):
    """An event, the kind that it was stored as, and its own words if today's would be untrue."""

    event: e.Event
    kind: str
    words: str = ""


def decode(stored: str) -> list[Told]:
    try:
        return [_told(fields) for fields in msgspec.json.decode(stored, type=list[dict[str, Any]])]
    except (KeyError, TypeError) as error:
        raise msgspec.ValidationError(f"An event of format 1 is malformed: {error}") from error


def _told(fields: dict[str, Any]) -> Told:
    kind, words = fields["kind"], ""
    if "effect" in fields:
        fields |= {"evidence": EVIDENCE[fields["effect"]], "at": 0.0}
    match fields:
        case {"kind": "parked" | "strayed"}:
            why = HoldKind.FAILED if kind == "parked" else HoldKind.LATE_SUCCESS
            fields = {"kind": "hold_opened", "hold": fields | {"kind": why}}
        case {"kind": "resumed"}:
            fields["queue"] = ""
        case {"kind": "rescheduled", "mode": "check"}:
            fields["mode"], words = "run", "is in doubt and will be checked"
        case {"kind": "found_nothing"}:
            words = "found nothing, and will look once more"
        case {"kind": "succeeded", "verdict": verdict}:
            words = _VERDICTS[verdict]
        case {"kind": "withdrawn", "effect": "applied"}:
            words = "has had its late success dealt with by a person"
    return Told(msgspec.convert(fields, e.Event), kind, words)


@dataclass
class Grounds:
    """What format 1's state forgot, and its history still tells."""

    last_at: float = 0.0  # when it was last written
    given_up_at: dict[Ref, float] = field(default_factory=dict)  # by action
    errors: dict[Ref, Failure] = field(default_factory=dict)
    doubted: set[Ref] = field(default_factory=set)  # an attempt under the key was in doubt
    by_hand: set[Ref] = field(default_factory=set)  # undos marked done before their action stood
    done_by_hand: set[Ref] = field(default_factory=set)  # actions


def grounds(history: Iterable[tuple[float, e.Event]]) -> Grounds:
    found, resolving = Grounds(), False
    for at, event in history:
        found.last_at = at
        match event:
            case e.AttemptFailed(ref, error, doubt=doubt):
                found.errors[ref] = error
                if doubt:
                    found.doubted.add(ref)
            case e.Failed(ref) | e.Withdrawn(ref) if ref.op is Op.DO:
                found.given_up_at[ref] = at
            case e.SucceededLate(ref):
                found.given_up_at.pop(ref, None)
            case e.Succeeded(ref) if resolving and ref.op is Op.DO:
                found.done_by_hand.add(ref)
            case e.Succeeded(ref) if resolving and ref.action in found.given_up_at:
                found.by_hand.add(ref)
            case e.Curtailed():
                continue  # it comes between a declined remedy's answer and its end
        said = event.action if isinstance(event, e.Intervened) else ""
        resolving = said.startswith("resolve ") and said.endswith(" as done")
    return found
