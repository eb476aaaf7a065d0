import msgspec

from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.decide import decide
from orchestrator.core.evolve import replay
from orchestrator.core.plan import Kind, Plan, Policy, StepPlan, Wait
from orchestrator.core.retry import Retry
from orchestrator.core.state import State
from orchestrator.core.values import Failure

_STATE = msgspec.json.Decoder(State)

ONCE = Retry(attempts=1)
LOCAL, EXTERNAL = Policy(db="default"), Policy(external=True)
REMOTE = Policy(external=True, remote="far")

DONE, REFUSED = o.Done(), o.Refused(Failure("no"))
TIMEOUT, GAVE_UP = o.Errored(Failure("timeout")), o.GaveUp(Failure("gave_up"))
STALE = o.Refused(Failure("stale", restart=True))


def step(name, *after, policy=LOCAL, **options):
    return StepPlan(name=name, after=after, policy=policy, **options)


def pivot(name, *after, **options):
    return step(name, *after, kind=Kind.PIVOT, **options)


def retriable(name, *after, **options):
    return step(name, *after, kind=Kind.RETRIABLE, **options)


def wait(name, *after, signal="ok", kind=Kind.COMPENSABLE, undo=None, late=None, **options):
    waiting = Wait(signal=signal, **options)
    return step(name, *after, policy=Policy(), kind=kind, undo=undo, late=late, wait=waiting)


def plan_of(*steps, version=1, **options):
    return Plan(name="scenario", version=version, steps=steps, **options)


class Scenario:
    """One saga in the core. Time passes only in `sleep`, and while `claim` waits for its job."""

    def __init__(self, *steps, start=None, **options):
        self.plan, self.state, self.now = plan_of(*steps, **options), State(), 0.0
        self.history, self.effects = [], []
        self.send(start or t.Start("id"))

    def send(self, *triggers):
        """Returns the events that the last one led to."""
        for trigger in triggers:
            decision = decide(self.plan, self.state, trigger, self.now)
            self.state = _STATE.decode(msgspec.json.encode(decision.state))  # as if from its row
            self.history += decision.events
            self.effects += decision.effects
        assert replay(self.history) == self.state
        return decision.events

    def sleep(self, seconds):
        self.now += seconds
        return self.send(t.Tick())

    def claim(self, job, **options):
        self.now = max(self.now, self.job(job).ready_at)
        self.send(t.Claim(job, "worker", **options))
        assert self.job(job).holder == "worker"

    def report(self, job, outcome):
        return self.send(t.Report(job, "worker", outcome))

    def run(self, job, *outcomes):
        for outcome in outcomes:
            self.claim(job)
            self.report(job, outcome)

    def retry(self):
        return self.send(t.Retry(holds=tuple(hold.number for hold in self.state.holds)))

    def resolve(self, job, done, value=None):
        (hold,) = (hold for hold in self.state.holds if hold.job == job)
        return self.send(t.Resolve(job, done, value, hold=hold.number))

    def job(self, ref):
        return self.state.jobs[ref.id]

    def all(self, kind):
        """Its events or effects of one type so far."""
        return [each for each in (*self.history, *self.effects) if isinstance(each, kind)]

    @property
    def jobs(self):
        return [job.ref for job in self.state.jobs.values()]

    @property
    def holds(self):
        return [(hold.kind, hold.job) for hold in self.state.holds]

    @property
    def status(self):
        return self.state.status
