"""Circuit breakers, concurrency limits and rate limits. Times are on the database's clock."""

from msgspec import Struct

from orchestrator.core.values import Value

# A gate calls this many held jobs at most, and more as they come through.
_MOST_CALLED = 256
# A job that was called and has not come by then, perhaps because it was cancelled, loses its place.
_CALL_SECONDS = 5.0


class Rule(Value, frozen=True):
    at_once: int | None = None
    rate: int | None = None
    per: float = 1.0
    failures: int | None = None  # this many in a row open the breaker
    cooldown: float = 0.0


class Gate(Struct, omit_defaults=True):
    """Jobs are named by their saga and id. `refresh` comes before any other method."""

    rule: Rule
    running: set[str] = set()
    recent: list[tuple[float, int]] = []  # how many entered, and when, within the rate's window
    failures: int = 0
    open_until: float | None = None  # once that has passed, it is half-open
    probe: str | None = None
    queued: bool = False  # it may hold jobs that it has not called
    called: dict[str, float] = {}

    def refresh(self, now: float) -> None:
        self.recent = [(at, count) for at, count in self.recent if at + self.rule.per > now]
        self.called = {job: at for job, at in self.called.items() if at + _CALL_SECONDS > now}

    def room(self, now: float) -> int:
        rule, room = self.rule, 2 * _MOST_CALLED
        if rule.at_once is not None:
            room = min(room, rule.at_once - len(self.running))
        if rule.rate is not None:
            room = min(room, rule.rate - sum(count for _, count in self.recent))
        if self.open_until is not None:
            room = min(room, int(now >= self.open_until and self.probe is None))
        return room

    def admits(self, now: float, *, called: bool) -> bool:
        """A newcomer joins the back of the queue, so that those who wait are not starved."""
        if called:
            return self.room(now) > 0
        return not self.queued and self.room(now) > len(self.called)

    def enter(self, job: str, now: float) -> bool:
        """Returns whether this attempt is the breaker's probe."""
        self.called.pop(job, None)
        if self.rule.at_once is not None:
            self.running.add(job)
        if self.rule.rate is not None:
            # Rounding entries up to a fiftieth of the window keeps the list short at any rate.
            if self.recent and now <= self.recent[-1][0]:
                self.recent[-1] = (self.recent[-1][0], self.recent[-1][1] + 1)
            else:
                self.recent.append((now + self.rule.per / 50, 1))
        if self.open_until is not None:
            self.probe = job
        return self.probe == job

    def leave(self, job: str, healthy: bool | None, now: float) -> None:
        self.running.discard(job)
        if was_probe := self.probe == job:
            self.probe = None
        # Attempts that were in flight when the breaker opened say nothing new.
        stale = self.open_until is not None and not was_probe
        if healthy is None or stale or self.rule.failures is None:
            return
        if healthy:
            self.failures, self.open_until = 0, None
        else:
            self.failures += 1
            if was_probe or self.failures >= self.rule.failures:
                self.open_until = now + self.rule.cooldown

    def places_to_call(self, now: float) -> int:
        return min(self.room(now), _MOST_CALLED) - len(self.called) if self.queued else 0

    def wake_at(self, now: float) -> float | None:
        """When time alone may make room, or leave nothing to remember."""
        times = [at + _CALL_SECONDS for at in self.called.values()]
        if self.recent:
            times.append(self.recent[0 if self.queued else -1][0] + self.rule.per)
        if self.queued and self.open_until is not None and self.open_until > now:
            times.append(self.open_until)
        return min(times, default=None)

    @property
    def blank(self) -> bool:
        return self == Gate(self.rule)
