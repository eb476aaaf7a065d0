"""The core as a graph of interned states, in which each transition is decided once."""

from dataclasses import dataclass, field

import msgspec

from orchestrator.core.decide import decide
from orchestrator.core.decision import Decision
from orchestrator.core.events import Event
from orchestrator.core.evolve import evolve
from orchestrator.core.plan import Plan
from orchestrator.core.state import State
from orchestrator.core.triggers import Claim, Start, Tick, Trigger
from prove.adapter import coverage, messages
from prove.adapter.plans import NOW, next_version, plan_of
from prove.adapter.states import canonical, view_of
from prove.specs import Spec
from prove.view import Out, Say, Violation

_encode = msgspec.json.Encoder().encode
_STATE, _EVENTS = msgspec.json.Decoder(State), msgspec.json.Decoder(list[Event])


def decided(plan: Plan, state: State, trigger: Trigger, *, audit: bool) -> Decision:
    """An audit checks that history and state can be stored, and that one replays to the other."""
    before = _encode(state) if audit else b""
    try:
        decision = decide(plan, state, trigger, NOW)
    except Exception as error:
        raise Violation("the core raised an error", f"{error!r} on {trigger}") from error
    if audit:
        coverage.note(trigger, decision)
        replayed = state
        for event in _EVENTS.decode(_encode(decision.events)):
            replayed = evolve(replayed, event)
        if _encode(state) != before:
            raise Violation("decide or evolve changed its argument", trigger)
        if replayed != _STATE.decode(_encode(decision.state)):
            raise Violation("the stored history does not replay to the stored state", trigger)
        ticks = (wake_at := replayed.wake_at) is not None and wake_at <= NOW
        more = (
            ()
            if ticks or isinstance(trigger, Claim)
            else decide(plan, replayed, Tick(), NOW).events
        )
        if more:
            raise Violation("a thorough review finds something that a decision left undone", more)
    return decision


@dataclass
class Machine:
    spec: Spec
    plan: Plan
    audit: bool
    nodes: dict[bytes, "Node"] = field(default_factory=dict)
    children: dict[Out, "tuple[Node, tuple[Out, ...]]"] = field(default_factory=dict)
    upgraded: "Machine | None" = None

    def node(self, state: State, beats: int = 0) -> "Node":
        state = canonical(state, beats)
        if (node := self.nodes.get(stored := _encode(state))) is None:
            node = self.nodes[stored] = Node(self, state)
        return node

    def step(self, state: State, trigger: Trigger) -> "tuple[Node, tuple[Out, ...]]":
        decision = decided(self.plan, state, trigger, audit=self.audit)
        outs = tuple(messages.outs_of(decision))
        return self.node(decision.state), outs


class Node:
    __slots__ = ("heard", "later", "machine", "spec", "state", "view")

    def __init__(self, machine: Machine, state: State) -> None:
        self.machine, self.state, self.spec = machine, state, machine.spec
        self.view = view_of(machine.spec, machine.plan, state)
        self.heard: dict[Say, tuple[Node, tuple[Out, ...]]] = {}
        self.later: dict[int, Node] = {}

    def hear(self, say: Say) -> "tuple[Node, tuple[Out, ...]]":
        if (known := self.heard.get(say)) is None:
            machine = self.machine
            trigger = messages.trigger_of(self.spec, machine.plan, self.state, say)
            if say.verb == "upgrade":
                plan = next_version(machine.plan, self.spec.drops)[0]
                machine.upgraded = machine.upgraded or Machine(self.spec, plan, machine.audit)
                machine = machine.upgraded
            known = self.heard[say] = machine.step(self.state, trigger)
        return known

    def after(self, beats: int) -> "Node":
        if beats not in self.later:
            self.later[beats] = self.machine.node(self.state, beats)
        return self.later[beats]

    def child(self, start: Out) -> "tuple[Node, tuple[Out, ...]]":
        machine = self.machine
        if start not in machine.children:
            assert start.action is not None
            spec = self.spec.by_name[start.action.step].child
            assert spec is not None
            machine.children[start] = _begin(spec, messages.start_of(start), machine.audit)
        return machine.children[start]


def begin(spec: Spec, *, audit: bool) -> tuple[Node, tuple[Out, ...]]:
    return _begin(spec, Start("root"), audit)


def _begin(spec: Spec, start: Start, audit: bool) -> tuple[Node, tuple[Out, ...]]:
    node, outs = Machine(spec, plan_of(spec), audit).step(State(), start)
    if node.view.ended:
        raise Violation("a saga ended as it was stored, where nobody is told of an ending")
    return node, outs
