"""The ledger's entries, and the holds that call a person."""

from enum import StrEnum

from orchestrator.core.values import (
    Failure,
    Ref,
    Value,
)


class Evidence(StrEnum):
    """What the other service or database has shown about one key."""

    UNSENT = "unsent"
    FAILED = "failed"  # it was attempted, and surely had no effect
    REFUSED = "refused"
    DENIED = "denied"  # a "no" that is not final: a callback's, or an undo's that had the result
    NOTHING = "nothing"  # an undo or check surely found no trace of the action
    PERHAPS = "perhaps"
    UNSTORED = "unstored"  # it took effect, but its result could not be stored
    CONFIRMED = "confirmed"


class Response(StrEnum):
    """What a person can do about a hold."""

    RETRY = "retry"
    DONE = "done"
    NOT_DONE = "not_done"
    DECLINE = "decline"
    DISMISS = "dismiss"


class Record(Value, frozen=True):
    """The ledger's entry for one key."""

    ref: Ref
    evidence: Evidence = Evidence.UNSENT
    at: float = 0.0  # when its job ended or, if that found nothing, when it looked
    word: Response | None = None  # a person's
    late: bool = False  # the evidence came after the saga or a person had concluded otherwise
    blind: bool = False  # an undo that may have missed its action, which was not known to stand
    looks: int = 0  # how often a check has found nothing
    lapsed: bool = False  # a look came so long after the one before that it may have missed one
    error: Failure | None = None
    # What a retry needs to go on under the key:
    executions: int = 0
    key_used_at: float = 0.0
    began_at: float = 0.0  # when an undo or check made its first attempt
    seals: int = 0  # idempotency records closed as failures, and children replaced

    @property
    def took_effect(self) -> bool:
        return self.evidence in (Evidence.CONFIRMED, Evidence.UNSTORED)

    @property
    def succeeded(self) -> bool:
        """Whether it has a result to go on with."""
        return self.evidence is Evidence.CONFIRMED or self.word is Response.DONE

    @property
    def stands(self) -> bool:
        return self.took_effect or self.word is Response.DONE

    @property
    def in_doubt(self) -> bool:
        """Whether nobody, service or person, has said if it happened."""
        return self.evidence is Evidence.PERHAPS and self.word in (None, Response.DECLINE)


class HoldKind(StrEnum):
    FAILED = "failed"  # it cannot succeed, and has had no effect
    IN_DOUBT = "in_doubt"  # it cannot succeed, and may have had its effect
    LATE_SUCCESS = "late_success"  # evidence contradicts what the saga or a person concluded
    HELD_BACK = "held_back"  # a remedy whose step has succeeded after all
    CHILD = "child"  # one of those two in a child, where it is answered
    LATE_SIGNAL = "late_signal"
    UNCONFIRMED = "unconfirmed"  # an action in doubt that nothing will look for any more


class Hold(Value, frozen=True):
    """A reason why a person is needed."""

    kind: HoldKind
    job: Ref
    error: Failure
    answers: tuple[Response, ...] = ()
    evidence: Evidence | None = None  # the action's; with other evidence it is another hold
    retry_by: float | None = None  # after this, the other service may have forgotten the key
    number: int = 0  # of the event that opened it

    @property
    def halts(self) -> bool:
        """Whether no action or undo may begin anywhere in the family."""
        return self.kind in (HoldKind.LATE_SUCCESS, HoldKind.HELD_BACK, HoldKind.CHILD)

    @property
    def blocks(self) -> bool:
        """Whether the saga cannot end. Otherwise it is only listed."""
        return self.kind not in (HoldKind.LATE_SIGNAL, HoldKind.UNCONFIRMED)

    @property
    def urgency(self) -> tuple[bool, bool, bool]:
        """The lowest is to be answered first."""
        return not self.blocks, not self.halts, self.kind is HoldKind.HELD_BACK
