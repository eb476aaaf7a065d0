"""The three kinds of attempt, each claimed and recorded by the workers' own code."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from orchestrator.authoring import flows, participants, registry
from orchestrator.authoring.codec import Codec
from orchestrator.authoring.participants import Service
from orchestrator.authoring.subscribers import Subscription, known
from orchestrator.conf import in_database, options
from orchestrator.core import outcomes as o
from orchestrator.core.plan import Kind, Plan, Policy
from orchestrator.core.state import Job, Mode
from orchestrator.core.triggers import Report
from orchestrator.core.values import Op, Ref
from orchestrator.execution import batching, claiming, remote, transitions
from orchestrator.execution.change import Change
from orchestrator.execution.executor import Execution
from orchestrator.execution.results import Values
from orchestrator.messaging import admission, serving
from orchestrator.messaging.consuming import Consumer
from orchestrator.messaging.handling import Handling, prepares
from orchestrator.running.leases import new_holder
from orchestrator.running.work import Work
from orchestrator.store import agenda, homes, inboxes
from orchestrator.testing.clock import Clock
from orchestrator.transport import wire


@dataclass(frozen=True, kw_only=True)
class Task:
    """`method` is the user's code that it stands for. Bookkeeping has none, and cannot fail."""

    work: Callable[[], Work]
    record: Callable[[Work, o.Outcome], None]
    method: Callable[..., Any] | None
    owner: str
    key: str
    home: str = ""  # its saga's database
    item: int | None = None
    step: str = ""  # the one that it does, undoes or checks
    role: str = "action"  # or "undo", "check" or "handler"
    external: bool = False
    can_refuse: bool = True
    #: Whether running out of attempts leads anywhere but to a person, who would just retry.
    can_run_out: bool = False

    @property
    def name(self) -> str:
        name = getattr(self.method, "__name__", "")
        return name if self.item is None else f"{name}[{self.item}]"

    @property
    def label(self) -> str:
        return f"{self.owner}.{self.name}"


class Jobs:
    """Like a link, it writes to a saga that it wrote last without reading it first."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._latest: dict[tuple[str, float], Change] = {}
        #: Whether a success may claim its saga's only next job in the same write, as a link does.
        self.may_claim_next = False
        self.claimed_next: list[Task] = []

    def claim(self, home: str, saga_id: str, job_id: str) -> Task | None:
        """None if a pause or a gate holds it, or its saga has turned."""
        holder = new_holder()

        def steer(batch: list[Change]) -> None:
            own = [change for change in batch if change.saga.id == saga_id]
            ready = [(c, job) for c in own if (job := c.state.jobs.get(job_id)) and job.ready]
            claiming.claim(batch, ready, batching.Room([]), holder)

        with in_database(home):
            change = self._write(saga_id, job_id, steer)
        job = change.state.jobs.get(job_id) if change else None
        return self._task(change, job) if change and job and job.holder == holder else None

    def _record(self, saga_id: str, report: Report, *, goes_on: bool) -> None:
        holder = new_holder()

        def steer(batch: list[Change]) -> None:
            for change in (change for change in batch if change.saga.id == saga_id):
                change.apply(report)
                jobs = list(change.state.jobs.values())
                if goes_on and len(jobs) == 1 and jobs[0].ready and jobs[0].ready_at <= change.now:
                    claiming.claim(batch, [(change, jobs[0])], batching.Room([]), holder)

        if change := self._write(saga_id, report.job.id, steer):
            claimed = (job for job in change.state.jobs.values() if job.holder == holder)
            self.claimed_next += [self._task(change, job) for job in claimed]

    def _write(self, saga_id: str, job_id: str, steer: transitions.Steer) -> Change | None:
        last = self._latest.get((saga_id, self._clock.offset))
        if last and job_id in last.state.jobs:
            changes = transitions.proceed([last], steer, also=set())
        else:
            changes = transitions.transact([saga_id], steer)
        self._latest |= {(change.saga.id, self._clock.offset): change for change in changes}
        return next((change for change in changes if change.saga.id == saga_id), None)

    def _task(self, change: Change, job: Job) -> Task:
        saga, ref, checks = change.saga, job.ref, job.ref.op is Op.CHECK
        plan, code = change.plan, change.definition.code[ref.step]
        policy = plan.policy(ref)
        acts = policy.medium and not policy.remote and job.mode is not Mode.SETTLE

        def record(work: Work, outcome: o.Outcome) -> None:
            report = Report(ref, job.holder or "", outcome, work.took)
            goes_on = self.may_claim_next and isinstance(outcome, o.Done | o.Planned)
            self._record(saga.id, report, goes_on=goes_on)

        return Task(
            work=partial(Execution, change, job, Values(saga.id)),
            record=record,
            method=(code.check if checks else code.method(ref.op)) if acts else None,
            owner=saga.name,
            key=saga.key,
            home=saga.database,
            item=ref.item if plan.by_name[ref.step].fans_out else None,
            step=ref.step,
            role="check" if checks else "undo" if ref.op is Op.UNDO else "action",
            external=policy.external,
            can_refuse=not checks,
            can_run_out=_can_run_out(plan, ref) and not checks,
        )


def _can_run_out(plan: Plan, ref: Ref) -> bool:
    step = plan.by_name[ref.step]
    goes_on = step.kind is not Kind.RETRIABLE or step.partial or step.name in plan.remedied
    return ref.op is Op.DO and goes_on


class _Inbox(Consumer):
    """Claims one chosen event, and leaves the running of it to the driver."""

    def __init__(self, subscription: Subscription, row_id: int) -> None:
        super().__init__(subscription)
        self._row_id: int | None = row_id

    def _choose(self, ready: list[inboxes.Row]) -> list[inboxes.Row]:
        return [row for row in ready if row.id == self._row_id]

    def take(self) -> Handling | None:
        claimed, _ = self.commit_turn([], [], claiming=True)
        return next(iter(claimed), None)

    def record(self, work: Any, outcome: o.Outcome) -> None:
        self.tend_gates([(work, outcome)], [])
        self.commit_turn([(work, outcome)], [], claiming=False)


def claim_event(subscription: Subscription, row_id: int) -> Task | None:
    inbox = _Inbox(subscription, row_id)
    if (work := inbox.take()) is None:
        return None
    route, handler = work.route, work.route.handler
    # Once the handler has run out of attempts, the next attempt is at its @failed method.
    failed = route.on_refusal if work.row.tries.spent is not None else None
    books = is_flow(subscription.name) or prepares(route, work.row.tries)
    return Task(
        work=partial(Handling, subscription, route, work.row),
        record=inbox.record,
        method=None if books else failed or handler.method,
        owner=subscription.name,
        key=work.row.key,
        step=handler.method.__name__,
        role="handler",
        external=work.policy.external and not failed,
        can_refuse=route.on_refusal is not None and not failed,
        can_run_out=handler.takes_any_failure and not failed,
    )


def release_events(databases: Collection[str]) -> set[str]:
    """Let go what the gates have room for. Returns those of the inboxes' databases with guards."""
    guarded = _guarded(databases)
    for home in sorted({admission.home_of(subscription) for subscription in guarded}):
        admission.wake_gates(home)
    for subscription in guarded:
        admission.answer_calls(subscription)
    return {subscription.db for subscription in guarded}


def next_releases(databases: Collection[str]) -> Iterator[float | None]:
    """Seconds until a gate may have room for an event that it holds."""
    for home in {admission.home_of(subscription) for subscription in _guarded(databases)}:
        with in_database(home):
            seconds = agenda.next_call()
        yield seconds


def _guarded(databases: Collection[str]) -> list[Subscription]:
    return [each for each in known().values() if each.guarded and each.db in databases]


def is_flow(subscriber: str) -> bool:
    return subscriber.startswith(flows.SUBSCRIBER_PREFIX)


def take_command(command: wire.Command, answers: dict[object, Callable[[Any], object]]) -> Task:
    """A participant in this project serves it, or else a stand-in behind the same barrier."""
    address = remote.address_of(command.replytoken)
    saga = homes.by_id(address.saga)
    assert saga is not None
    definition, ref = registry.runnable()[saga.shape], address.job
    code = definition.code[ref.step]
    method = code.method(ref.op)
    assert method is not None
    service = participants.known().get((command.participant, command.type))
    if service is None or method in answers:
        if method not in answers and ref.op is Op.DO and code.has_result:
            raise AssertionError(
                f"No participant in this project serves {command.type!r}. Give its result with "
                f"answer({definition.saga.__name__}.{ref.step}, ...)."
            )
        service = _stand_in(command, answers.get(method, lambda data: None), code.result)
    return Task(
        work=partial(serving.Serving, service, command),
        record=lambda work, outcome: serving.reply(command, outcome),
        method=None if command.operation == "check" else method,
        owner=saga.name,
        key=saga.key,
        item=ref.item if definition.plan.by_name[ref.step].fans_out else None,
        step=ref.step,
        role="undo" if ref.op is Op.UNDO else "action",
        external=True,
        can_run_out=_can_run_out(definition.plan, ref),
    )


def _stand_in(command: wire.Command, answer: Callable[[Any], object], result: Codec) -> Service:
    home = options().database

    class StandIn:
        name, db = command.participant, home

        def __init__(self, work: object) -> None: ...

    return Service(
        cls=StandIn,
        method=lambda _, data: answer(data),
        policy=Policy(db=home),
        data=Codec(Any),
        result=result,
        is_undo=command.operation == "undo",
    )
