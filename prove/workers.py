"""How a claimed attempt can go: well, or in each way that it can go wrong."""

from collections.abc import Iterator

from msgspec.structs import replace

from prove import judge, services
from prove.specs import CALLS, REMOTE
from prove.view import Say, Verb, Violation, Work
from prove.world import Loose, Mark, Move, World


def claim(world: World, work: Work, verb: Verb = "claim") -> None:
    name = work.action.saga
    gated = world.step(work.action).gated and work.kind in ("action", "undo")
    paused = world.sagas[name].view.paused
    world.tell(name, Say(verb, work, "gated" * gated))
    # The claim makes the saga see the time, which can change what there is to do.
    claimed = next((x for x in world.sagas[name].view.running if x.job == work.job), None)
    if claimed is None:
        if paused:
            world.tell(name, Say("hold", work))
        return
    work = claimed
    if paused:
        raise Violation("an attempt began while its saga was paused", work)
    judge.beginning(world, work)
    earlier = {x for x in world.loose if x.current and x.work.key == work.key}
    world.loose = world.loose - earlier | {replace(x, current=False) for x in earlier}
    world.add(Loose("attempt", work))
    if gated:
        world.marks |= {Mark("in_gate", work.key.partition("#")[0])}


def endings(world: World, attempt: Loose, *, faults: bool, rare: bool) -> Iterator[Move]:
    """`rare` adds the mishaps that differ from a common one only in how they are counted."""
    work = attempt.work
    step, medium = world.step(work.action), services.medium_of(world, work)
    if work.expired:
        yield False, "{0} is not run, since its key is too old", _end, (attempt, "expired")
        return
    if work.sees_doubt and world.sagas[work.action.saga].spec.by_name[step.remedies or ""].child:
        yield False, "{0} sees doubt, and asks for a person", _balk, (attempt,)
        return
    if medium == "database" and work.key in world.records:
        yield False, "{0} finds its record", _end, (attempt, world.records[work.key])
    elif medium in REMOTE:
        yield False, "{0} sends its command", _end, (attempt, "send")
    elif work.kind in ("settle", "check"):
        yield False, "{0} looks", _look, (attempt,)
    elif medium == "nothing":
        yield from _computations(world, attempt, faults)
    else:
        yield from _requests(world, attempt, faults, rare)
        return
    if faults and (rare or medium not in REMOTE):
        yield True, "{0} fails", _end, (attempt, "error")


def _computations(world: World, attempt: Loose, faults: bool) -> Iterator[Move]:
    step, kind = world.step(attempt.work.action), attempt.work.kind
    word = "planned" if kind == "prepare" else "spawn" if kind == "spawn" else "done"
    yield False, "{0} runs", _end, (attempt, word)
    if kind == "prepare" and step.conditional:
        yield False, "{0} says to skip it", _end, (attempt, "skip")
    if faults and kind == "prepare" and step.items:
        yield True, "{0} finds no items", _end, (attempt, "no_items")
    if faults and kind == "judge":
        yield True, "{0} wants more signals", _end, (attempt, "unmet")


def refusals(world: World, work: Work) -> tuple[str, ...]:
    view, spec = world.sagas[work.action.saga].view, world.sagas[work.action.saga].spec
    again = work.kind == "action" and spec.restarts and not view.undoing
    return ("refused", "restart") if again else ("refused",)


def _requests(world: World, attempt: Loose, faults: bool, rare: bool) -> Iterator[Move]:
    work = attempt.work
    step, medium = world.step(work.action), services.medium_of(world, work)
    fresh = work.key not in world.records
    polls = step.poll and work.kind == "action"
    if medium == "callback" and fresh:
        yield False, "{0} hands out its token", _leave, (attempt, "callback", "callback")
    else:
        yield False, "{0} is carried out", _perform, (attempt, None)
    if polls and fresh and medium in CALLS:
        yield False, "{0} is still pending", _leave, (attempt, "try_again", "nobody")
    if not faults:
        return
    if fresh or not polls:
        for word in refusals(world, work):
            yield True, "{0} is refused ({1})", _refuse, (attempt, word)
    yield True, "{0} fails with no effect", _end, (attempt, "error")
    yield True, "{0} has its effect, but ends as {1}", _perform, (attempt, "error")
    reporter = "callback" if medium == "callback" else "worker"
    yield True, "{0} times out with its request in flight", _leave, (attempt, "error", reporter)
    if not rare:
        return
    for word in ("try_again", "gave_up", "lost", "disrupted", "handed_back"):
        yield True, "{0} has no effect, and ends as {1}", _end, (attempt, word)
    for word in ("gave_up", "lost", "cut_off"):
        yield True, "{0} has its effect, but ends as {1}", _perform, (attempt, word)
    yield True, "{0} is carried out, and will be reported twice", _echo, (attempt,)
    if work.kind == "action":
        act = _end if medium == "database" else _perform
        yield True, "{0} gives a result that cannot be stored", act, (attempt, "unstorable")
    if work.undoes and fresh and services.answers(step):
        if work.gets_result:
            yield True, "{0} does not see the effect, and says so", _end, (attempt, "nothing")
        elif not world.account(work.action).effects:
            yield True, "{0} finds nothing, but ends as {1}", _pending, (attempt, "try_again")
    if medium == "callback" and fresh:
        for word in (*refusals(world, work), "try_again"):
            yield (
                True,
                "{0} hands out its token, but ends as {1}",
                _leave,
                (attempt, word, reporter),
            )


def _end(world: World, attempt: Loose, word: str) -> None:
    world.drop(attempt)
    services.send_word(world, "report", attempt.work, word, attempt.current)


def _balk(world: World, attempt: Loose) -> None:
    action = attempt.work.action
    world.enter(replace(action, step=world.step(action).remedies, item=0), shown=True)
    _end(world, attempt, "refused")


def _look(world: World, attempt: Loose) -> None:
    work = attempt.work
    if work.kind == "settle":
        _end(world, attempt, world.records.setdefault(work.key, "absent"))
    else:
        seen = world.account(work.action).effects and not services.is_forgotten(world, work.key)
        _end(world, attempt, "done" if seen else "absent")


def _refuse(world: World, attempt: Loose, word: str) -> None:
    work = attempt.work
    if services.medium_of(world, work) == "database":
        world.records[work.key] = word
    # The refusal of a poll is the end of the request that was pending.
    world.loose -= {x for x in world.loose if x.word == "nobody" and x.work.key == work.key}
    _end(world, attempt, word)


def _perform(world: World, attempt: Loose, instead: str | None) -> None:
    work = attempt.work
    services.forget_old_key(world, work.key)
    answer = services.perform(world, work)
    if instead == "unstorable":
        world.enter(work.action, unstorable=True)
    elif instead and Mark("denied", work.key, "by callback") in world.marks:
        # A refusal is believed, so a service that goes back on one must say so.
        world.add(Loose("reply", work, answer, current=False))
    elif instead:
        services.go_unheard(world, work)
    _end(world, attempt, instead or answer)


def _pending(world: World, attempt: Loose, word: str) -> None:
    services.perform(world, attempt.work)
    _end(world, attempt, word)


def _echo(world: World, attempt: Loose) -> None:
    services.forget_old_key(world, attempt.work.key)
    answer = services.perform(world, attempt.work)
    world.add(Loose("report", attempt.work, answer, current=False, sure=False))
    _end(world, attempt, answer)


def _leave(world: World, attempt: Loose, word: str, reporter: str) -> None:
    services.forget_old_key(world, attempt.work.key)
    world.add(Loose("request", attempt.work, reporter, current=False, sure=False))
    _end(world, attempt, word)
