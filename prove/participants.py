"""Commands and callbacks: what another service, and the broker between, can do with them."""

from collections.abc import Iterator

from msgspec.structs import replace

from prove import services
from prove.workers import refusals
from prove.world import Loose, Mark, Move, World


def commands(world: World, command: Loose, *, faults: bool, rare: bool) -> Iterator[Move]:
    """A command is repeated until it is answered, so a loss shows only if it lasts to a timeout."""
    work = command.work
    yield False, "the participant answers {0}", _answer, (command, None)
    if not faults:
        return
    yield True, "the command for {0} is held up", _hold_up, (command,)
    yield True, "the participant serves {0}, and its reply is held up", _reply_late, (command,)
    open_ = work.key not in world.records and work.kind != "check"
    if open_ and Mark("tried", work.key) not in world.marks:
        for word in refusals(world, work):
            yield True, "the participant refuses {0} ({1})", _refuse, (command, word)
    barred = Mark("tried", work.key, "barred") in world.marks
    if open_ and not barred and world.step(work.action).medium == "relay" and not work.undoes:
        yield True, "the participant's own call for {0} times out", _call_times_out, (command,)
    if rare:
        for word in ("error", "try_again", "gave_up"):
            yield True, "the participant answers {0} with {1}", _answer, (command, word)
        yield True, "the participant answers {0}, and a copy stays behind", _double, (command,)
        if work.kind == "action":
            yield True, "the participant's result for {0} cannot be stored", _misfit, (command,)


def callbacks(world: World, request: Loose) -> Iterator[Move]:
    if request.work.key not in world.records:
        for word in refusals(world, request.work):
            yield True, "the callback of {0} refuses ({1})", _call_back, (request, word)


def serve_copy(world: World, copy: Loose) -> None:
    world.drop(copy)
    world.add(Loose("reply", copy.work, _serve(world, copy), copy.current, sure=False))


def _serve(world: World, command: Loose) -> str:
    action = command.work.action
    before = world.account(action)
    answer = services.serve(world, command.work)
    if command.kind == "copy" and before.answered and world.account(action).net != before.net:
        world.enter(action, excused=before.excused | {command.work.key})
    return answer


def _had_its_turn(world: World, command: Loose) -> None:
    world.drop(command)
    world.add(replace(command, word="served"))


def _answer(world: World, command: Loose, word: str | None) -> None:
    _had_its_turn(world, command)
    services.send_word(world, "reply", command.work, word or _serve(world, command), True)


def _misfit(world: World, command: Loose) -> None:
    if (answer := _serve(world, command)) == "done":
        world.enter(command.work.action, unstorable=True)
    _answer(world, command, "unstorable" if answer == "done" else answer)


def _refuse(world: World, command: Loose, word: str) -> None:
    world.records[command.work.key] = word
    _answer(world, command, word)


def _hold_up(world: World, command: Loose) -> None:
    _had_its_turn(world, command)
    world.add(Loose("copy", command.work, sure=False))


def _reply_late(world: World, command: Loose) -> None:
    _had_its_turn(world, command)
    world.add(Loose("reply", command.work, _serve(world, command), sure=False))


def _double(world: World, command: Loose) -> None:
    world.add(Loose("copy", command.work, sure=False))
    _answer(world, command, None)


def _call_times_out(world: World, command: Loose) -> None:
    world.marks |= {Mark("tried", command.work.key)}
    world.add(Loose("request", command.work, "participant", current=False, sure=False))
    _answer(world, command, "error")


def _call_back(world: World, request: Loose, word: str) -> None:
    if any(x.kind == "attempt" and x.work.key == request.work.key for x in world.loose):
        world.marks |= {Mark("denied", request.work.key, "by callback")}
    """The request stays, since a result may follow a refusal."""
    services.send_word(world, "reply", request.work, word, False)
