"""The world's words as the core's triggers, and the core's effects as the world's words."""

from collections.abc import Iterator
from typing import cast

import msgspec

from orchestrator.core import effects as fx
from orchestrator.core import outcomes as o
from orchestrator.core import triggers as t
from orchestrator.core.decision import Decision
from orchestrator.core.plan import Plan
from orchestrator.core.state import Parent, State
from orchestrator.core.values import PAUSE, Failure, Op, Ref
from prove.adapter.plans import BEAT, GATE, NOW, next_version
from prove.adapter.states import action_of, ticket_of, work_of
from prove.specs import Spec
from prove.view import Action, Out, Say, Shown, Work

_ERROR = Failure("error")
_EVENT = o.Outgoing("event", "key", "id", "")
_STALE_HOLD = 1
_LOCK = "account"
_FOUND = {"found": True, "nothing": False}
_OUTCOMES: dict[str, o.Outcome] = {
    "found": o.Done(found=True),
    "nothing": o.Done(found=False),
    "try_again": o.NotYet(_ERROR),
    "error": o.Errored(_ERROR),
    "gave_up": o.GaveUp(_ERROR),
    "lost": o.Lost(_ERROR),
    "unstorable": o.Unstorable(_ERROR),
    "disrupted": o.Disrupted(_ERROR),
    "cut_off": o.Disrupted(_ERROR, began=True),
    "handed_back": o.Unreached(),
    "expired": o.Expired(),
    "absent": o.Absent(),
    "callback": o.AwaitCallback(BEAT),
    "send": o.Send("command", "1"),
    "unmet": o.Unmet(),
    "skip": o.Planned(skip=True),
    "no_items": o.Planned(items=()),
}
_NOTICES = msgspec.json.Decoder(t.Notice)


def trigger_of(spec: Spec, plan: Plan, state: State, say: Say) -> t.Trigger:
    about, generation = say.about, state.generation
    if isinstance(about, Work):
        return _about_work(spec, state, say, about)
    if isinstance(about, Shown):
        open_now = (hold.number for hold in state.holds if ticket_of(hold) == about.ticket)
        number = next(open_now) if say.current else _STALE_HOLD
        if say.word == "retry":
            return t.Retry(holds=(number,))
        job = cast(tuple[Ref, str], about.ticket)[0]
        return t.Resolve(job, say.word != "not_done", "1", hold=number)
    match say.verb:
        case "start":
            return t.Start(state.id)
        case "notice":
            return _NOTICES.decode(cast(bytes, about))
        case "cancel":
            return t.Cancel()
        case "signal":
            asked = None
            if spec.by_name[str(about)].question:
                asked = Ref(str(about), generation=generation)
            named = say.word if say.word.isdigit() else None
            return t.Signal("go", "1", named, choice="" if named else say.word, answers=asked)
        case "pause" | "resume":
            return t.Pause(say.verb == "pause")
        case "extend":
            return t.Extend(cast(str | None, about), by=BEAT)
        case "upgrade":
            return next_version(plan, spec.drops)[1]
        case "call":
            return t.Call(cast(Ref, about).id)
        case "grant" | "deny":
            step, generation = cast(tuple[str, int], about)
            if say.verb == "deny":
                return t.DenyLocks(step, _ERROR, generation)
            return t.GrantLocks(step, {_LOCK: 1}, generation)
        case "lose":
            return t.LoseLocks((_LOCK,))
    return t.Tick()


def _about_work(spec: Spec, state: State, say: Say, work: Work) -> t.Trigger:
    ref, holder = cast(Ref, work.job), "current" if say.current else "former"
    match say.verb:
        case "claim" | "probe":
            gates = (GATE,) if say.word else ()
            return t.Claim(ref, holder, gates=gates, probe=say.verb == "probe")
        case "hold":
            return t.WaitAtGate(ref, PAUSE if state.paused else GATE)
        case "report":
            return t.Report(ref, holder, _outcome(spec, work, say.word))
    word = "done" if say.word in _FOUND else "refused" if say.word == "restart" else say.word
    error = _refusal(spec, say.word) if word == "refused" else None if word == "absent" else _ERROR
    seals, found = cast(int, work.ticket), _FOUND.get(say.word)
    return t.Reply(state.current(ref), cast(t.Answer, word), holder, seals, "1", error, found)


def _refusal(spec: Spec, word: str) -> Failure:
    return Failure(spec.refusal_code, restart=word == "restart")


def _outcome(spec: Spec, work: Work, word: str) -> o.Outcome:
    action, step = work.action, spec.by_name[work.action.step]
    match word:
        case "done":
            acts = cast(Ref, work.job).op in (Op.DO, Op.CHECK)
            holds = acts and spec.announces and step.medium == "database"
            return o.Done("1" if acts else None, events=(_EVENT,) * holds)
        case "refused" | "restart":
            return o.Refused(_refusal(spec, word))
        case "planned":
            return o.Planned(
                items=("1",) * step.items or None,
                locks=(_LOCK,) if step.locks else (),
                until=NOW + BEAT if step.timeout == "computed" else None,
            )
        case "spawn":
            place = f"{action.generation}{action.item}{work.ticket}"
            return o.Spawn(f"{action.saga}/{action.step}{place}", "1")
    return _OUTCOMES[word]


def start_of(out: Out) -> t.Start:
    return t.Start(*cast(tuple[str, Parent], out.about))


def outs_of(decision: Decision) -> Iterator[Out]:
    plan, state = decision.plan, decision.state
    for hold in decision.before.holds:
        if hold not in state.holds:
            yield Out("close_hold", ticket_of(hold))
    for effect in decision.effects:
        match effect:
            case fx.StartChild(parent, _, child):
                yield Out("start_child", (child, parent), action_of(state.id, parent.job))
            case fx.NotifyChildren(notice):
                yield Out("tell_children", _packed(notice))
            case fx.NotifyChild(payload, notice):
                generation, step, item, _ = payload.split(":")
                action = Action(state.id, step, int(generation), int(item))
                yield Out("tell_child", _packed(notice), action)
            case fx.Notify(saga, notice):
                yield Out("tell", (saga, _packed(notice)))
            case fx.AskForLocks(step):
                yield Out("ask_for_lock", (step, state.generation))
            case fx.StopWaitingForLocks():
                yield Out("stop_asking")
            case fx.FreeLocks():
                yield Out("free_locks")
            case fx.SendCommand(job):
                yield Out("send_command", work_of(plan, state, job))
            case fx.StopCommand(job):
                yield Out("stop_command", job.ref)
            case fx.LeaveGates(job_id):
                yield Out("leave_gate", f"{state.id}:{job_id}")
            case fx.PublishHeld():
                yield Out("publish")


def _packed(notice: t.Notice) -> bytes:
    return msgspec.json.encode(notice)
