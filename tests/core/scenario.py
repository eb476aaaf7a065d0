from orchestrator.core import triggers as t
from orchestrator.core.decide import decide
from orchestrator.core.plan import Plan, Policy
from orchestrator.core.state import State

REMOTE, LOCAL = Policy(external=True), Policy(db="default")


class Scenario:
    """One saga in the core, with a hundred seconds between triggers."""

    def __init__(self, *steps, **options):
        self.plan = Plan(name="scenario", version=1, steps=steps, **options)
        self.state, self.now = State(), -100.0
        self.send(t.Start("id"))

    def send(self, *triggers):
        for trigger in triggers:
            self.now += 100
            self.state = decide(self.plan, self.state, trigger, self.now).state

    def run(self, job, *outcomes):
        for outcome in outcomes:
            assert self.state.jobs[job.id].ready
            self.send(t.Claim(job, "worker"), t.Report(job, "worker", outcome))
