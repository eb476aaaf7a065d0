"""A schedule says what goes wrong in one run, and in which order parallel work goes."""

from dataclasses import dataclass

from orchestrator.errors import InvalidInput

WORDS = {
    "refuse": "{} refuses",
    "error": "{} raises once",
    "errors": "{} raises on every attempt",
    "crash_before": "the worker dies just before {} takes effect",
    "crash_after": "the worker dies just after {} has taken effect",
    "duplicate": "{} is delivered twice",
    "lose_reply": "{} takes effect, but its reply is lost once",
    "lose_replies": "{} takes effect, but every reply is lost",
    "late": "{} hangs, and takes effect only after the saga has given up on it",
    "overtaken": "{} hangs once, and takes effect after its next attempt",
    "later": "{} times out, and takes effect long after the saga has given up on it",
    "unheard": "{} times out, and takes effect unreported in the settling period",
    "unheard_later": "{} times out, and takes effect unreported long after the saga gave it up",
    "slow_report": "{} times out, takes effect in the settling period, and reports after its undo",
    "lose_second_reply": "the second attempt at {} takes effect, but its reply is lost",
    "straggler": "{} hangs once, and takes effect long after its next attempt",
    "straggler_unheard": "{} hangs once, and takes effect unreported long after its next attempt",
    "signal_late": "the signal for {} comes when the wait is over",
    "signal_twice": "a second signal for {} comes when the wait is over",
    "result_after_timeout": "the callback of {} brings its result after its timeout",
    "result_after_refusal": "the callback of {} refuses, and then brings a result",
    "cancel_after": "the saga is cancelled just after {}",
    "deadline_after": "the deadline passes just after {}",
    "cancel": "the saga is cancelled while {} runs",
    "deadline": "the deadline passes while {} runs",
}
_SIDE_BY_SIDE = "side_by_side"


@dataclass(frozen=True, order=True)
class Mishap:
    label: str  # as in "place_order.capture"
    kind: str

    def __str__(self) -> str:
        return WORDS[self.kind].format(self.label)


@dataclass(frozen=True)
class Schedule:
    mishaps: tuple[Mishap, ...] = ()
    order: tuple[int, ...] = ()  # the choice wherever several attempts could go next; then 0
    side_by_side: bool = False

    def __str__(self) -> str:
        parts = [f"{mishap.label}={mishap.kind}" for mishap in self.mishaps]
        parts += [f"order={'.'.join(map(str, self.order))}"] if self.order else []
        return " ".join(parts + [_SIDE_BY_SIDE] * self.side_by_side)

    @classmethod
    def parse(cls, text: str) -> "Schedule":
        mishaps, order = [], ""
        for part in (part for part in text.split() if part != _SIDE_BY_SIDE):
            label, _, kind = part.rpartition("=")
            if label == "order" and all(place.isdecimal() for place in kind.split(".")):
                order = kind
            elif label and kind in WORDS:
                mishaps.append(Mishap(label, kind))
            else:
                raise InvalidInput(f"{part!r} is not saga.method=FAULT, for {', '.join(WORDS)}.")
        places = tuple(map(int, order.split("."))) if order else ()
        return cls(tuple(mishaps), places, _SIDE_BY_SIDE in text.split())

    def in_words(self) -> str:
        parts = [str(mishap) for mishap in self.mishaps]
        parts += ["parallel work runs in another order"] * bool(self.order)
        parts += ["parallel work is all under way at once"] * self.side_by_side
        return ", and ".join(parts) or "nothing goes wrong"

    def smaller(self) -> list["Schedule"]:
        """Each with one thing less."""
        mishaps, order, together = self.mishaps, self.order, self.side_by_side
        found = [
            Schedule(mishaps[:n] + mishaps[n + 1 :], order, together) for n in range(len(mishaps))
        ]
        found += [Schedule(mishaps, order[:n], together) for n in range(len(order))]
        return found + [Schedule(mishaps, order)] * together
