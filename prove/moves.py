"""All that can happen next."""

from collections.abc import Iterator

from msgspec.structs import replace

from prove import participants, people, services, workers
from prove.specs import KEY_WINDOW, Scope
from prove.view import Saga, Say, Violation
from prove.world import Loose, Mark, Move, World

_MISFIT = "{0} lands, and is reported with a result that cannot be stored"


def moves(world: World, scope: Scope, *, faults: bool) -> tuple[list[Move], bool]:
    """The moves, and whether all is quiet: nothing more is sure to happen without a person."""
    rare = scope.rare
    if not scope.overlap:
        for loose in world.loose:
            if loose.kind == "attempt" or (loose.kind == "command" and not loose.word):
                return list(_alone(world, loose, faults, rare)), False
        for name, saga in world.sagas.items():
            if saga.view.due == 0:
                return [(False, "{0} sees the time", World.catch_up, (name,))], False
        if world.inboxes:
            return [(False, "{0} reads its next notice", _read, (world.inboxes[0][0],))], False
    prompt: list[Move] = []  # what a healthy system does before any time has passed
    other: list[Move] = []
    owed, requests = bool(world.letters), []
    for loose in world.loose:
        if loose.kind == "attempt":
            prompt += workers.endings(world, loose, faults=faults, rare=rare)
        elif loose.kind == "request":
            requests.append(loose)
            if loose.word != "nobody":
                expected = loose.work.job in world.sagas[loose.work.action.saga].view.awaited
                lands: Move = False, "{0} lands, and is reported", services.land, (loose, True)
                (prompt if expected and loose.word == "callback" else other).append(lands)
            if faults and rare and services.has_result(world, loose):
                other.append((True, _MISFIT, services.land, (loose, True, "unstorable")))
            if faults and loose.word == "callback":
                other += participants.callbacks(world, loose)
        elif loose.kind != "command":
            other.append(_straggler(loose))
            owed |= loose.sure
        elif not loose.word:
            prompt += participants.commands(world, loose, faults=faults, rare=rare)
    for name in dict.fromkeys(name for name, _ in world.inboxes):
        prompt.append((False, "{0} reads its next notice", _read, (name,)))
    for letter in (x for x in world.letters if world.sagas[x.shown.action.saga].view.due != 0):
        other.append((False, "the answer {0} arrives", people.deliver, (letter,)))
    if world.marks:
        prompt += _locks(world, faults)
    due = None
    for saga in world.sagas.values():
        view = saga.view
        for work in view.work:
            prompt.append((False, "a worker claims {0}", workers.claim, (work,)))
        if view.due == 0:
            prompt.append((False, "{0} sees the time", World.catch_up, (view.id,)))
        elif view.due and (due is None or view.due < due):
            due = view.due
        if view.open_waits or view.gated or view.paused:
            awaited = list(_awaited(saga))
            other += awaited
            owed |= bool(awaited)
        if faults:
            other += _meddling(world, saga, rare)
    if scope.overlap or not prompt:
        for shown in (x for s in world.sagas.values() if s.view.due != 0 for x in s.view.shown):
            other += people.answers(world, shown, faults=faults, rare=rare)
    for request in requests:
        may_age = faults and due and request.word != "callback"
        if not prompt or may_age or _is_watched(world, request):
            other.append((False, "{0} lands", services.land, (request, False)))
    if not prompt and (due or scope.overlap):
        other.append((False, "{0} beat(s) pass", _pass, (due or KEY_WINDOW,)))
    elif faults and due:
        other.append((True, "all that is under way stalls for {0} beat(s)", _pass, (due,)))
    return prompt + other, not (prompt or owed or due)


def _alone(world: World, busy: Loose, faults: bool, rare: bool) -> Iterator[Move]:
    endings = workers.endings if busy.kind == "attempt" else participants.commands
    yield from endings(world, busy, faults=faults, rare=rare)
    for loose in world.loose:
        if loose.work.action != busy.work.action or loose.kind in ("attempt", "command"):
            continue
        if loose.kind == "request":
            yield False, "{0} lands", services.land, (loose, False)
        else:
            yield _straggler(loose)
    if faults:
        for saga in world.sagas.values():
            yield from _meddling(world, saga, rare)


def make(world: World, move: Move) -> World:
    world = world.copy()
    if move[0] and world.marks:
        world.unmark("retried")
    move[2](world, *move[3])
    return world


def words(move: Move) -> str:
    return move[1].format(*move[3]) + (" [fault]" if move[0] else "")


def _is_watched(world: World, request: Loose) -> bool:
    """A silent landing commutes with every move but a look at its action, or the passing of time.

    So it is tried only just before one of those.
    """
    action = request.work.action
    return (
        any(other is not request and other.work.action == action for other in world.loose)
        or any(shown.action == action for shown in world.sagas[action.saga].view.shown)
        or any(letter.shown.action == action for letter in world.letters)
    )


def _straggler(loose: Loose) -> Move:
    if loose.kind == "copy":
        return False, "a late command for {0} is served", participants.serve_copy, (loose,)
    return False, "word comes that {0} ended as {0.word}", services.arrive, (loose,)


def _read(world: World, name: str) -> None:
    place = next(n for n, (owner, _) in enumerate(world.inboxes) if owner == name)
    notice = world.inboxes[place][1]
    world.inboxes = world.inboxes[:place] + world.inboxes[place + 1 :]
    world.tell(name, notice)


def _pass(world: World, beats: int) -> None:
    world.sagas = {name: saga.after(beats) for name, saga in world.sagas.items()}
    world.ages = tuple((key, min(age + beats, KEY_WINDOW)) for key, age in world.ages)
    for request in [x for x in world.loose if x.kind == "request" and x.word != "callback"]:
        world.drop(request)
        age = min(request.age + beats, KEY_WINDOW)
        if age < KEY_WINDOW or request.word != "nobody":
            world.add(replace(request, age=age))


def _locks(world: World, faults: bool) -> Iterator[Move]:
    """There is one resource. A saga may use its ancestors' lock, and waits for any other's."""
    holders = world.marked("lock")
    for wish in world.marked("wants_lock"):
        if all(f"{wish.owner}/".startswith(f"{held.owner}/") for held in holders):
            yield False, "{0.owner} gets its lock", _grant, (wish,)
            if faults:
                yield True, "{0.owner} is denied its lock", _deny, (wish,)


def _grant(world: World, wish: Mark) -> None:
    world.marks = world.marks - {wish} | {Mark("lock", wish.owner)}
    world.tell(wish.owner, Say("grant", wish.about))


def _deny(world: World, wish: Mark) -> None:
    world.marks -= {wish}
    world.tell(wish.owner, Say("deny", wish.about))


def _lose(world: World, name: str) -> None:
    world.unmark("lock", name)
    world.tell(name, Say("lose"))


def _awaited(saga: Saga) -> Iterator[Move]:
    view = saga.view
    for name in view.open_waits:
        if saga.spec.by_name[name].medium == "signal":
            yield False, "{0} gets the signal for {1}", _signal, (view.id, name, "")
    for job in view.gated:
        yield False, "a gate calls a job of {0}", World.tell, (view.id, Say("call", job))
    if view.paused:
        yield False, "{0} is resumed", World.tell, (view.id, Say("resume"))


def _signal(world: World, name: str, step: str, word: str) -> None:
    number = len(world.marked("signal"))
    world.marks |= {Mark("signal", "", number)}
    say = Say("signal", step, str(number) if word == "twice" else word)
    world.tell(name, say)
    if word == "twice" and world.tell(name, say):
        raise Violation("a signal was taken twice under one id")


def _start_again(world: World, name: str) -> None:
    world.catch_up(name)
    if world.tell(name, Say("start")):
        raise Violation("a second start changed the saga")


def _meddling(world: World, saga: Saga, rare: bool) -> Iterator[Move]:
    view, spec, name = saga.view, saga.spec, saga.view.id
    if view.parent is None and (rare or not view.ended):
        yield True, "{0} is cancelled", World.tell, (name, Say("cancel"))
    if rare and view.ended:
        yield True, "{0} is started again", _start_again, (name,)
    for step in spec.steps:
        if step.medium != "signal":
            continue
        if step.name not in view.open_waits:
            yield True, "{0} gets an untimely signal for {1}", _signal, (name, step.name, "")
        elif step.question:
            yield True, "{0} gets the answer no to {1}", _signal, (name, step.name, "no")
        elif rare:
            yield True, "{0} gets one signal twice for {1}", _signal, (name, step.name, "twice")
    for work in view.work:
        if spec.by_name[work.action.step].gated and work.kind in ("action", "undo"):
            yield True, "a gate holds {1.about}", World.tell, (name, Say("hold", work))
            yield True, "{0} probes a breaker", workers.claim, (work, "probe")
    if spec.pauses and not (view.paused or view.ended):
        yield True, "{0} is paused", World.tell, (name, Say("pause"))
    for wait in view.deadlines:
        yield True, "a deadline of {0} is extended", World.tell, (name, Say("extend", wait))
    if view.upgradable:
        yield True, "{0} is upgraded", World.tell, (name, Say("upgrade"))
    if world.marks and Mark("lock", name) in world.marks:
        yield True, "{0} loses its lock", _lose, (name,)
