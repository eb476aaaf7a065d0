"""An operator who looks at the services, and tells the truth as of that moment."""

from collections.abc import Iterator

from msgspec.structs import replace

from prove import books
from prove.view import Action, Say, Shown, Violation
from prove.world import Letter, Mark, Move, World


def answers(world: World, shown: Shown, *, faults: bool, rare: bool) -> Iterator[Move]:
    if any(letter.shown == shown and not letter.stale for letter in world.letters):
        return
    for word in _truths(world, shown):
        letter = Letter(shown, word)
        yield False, "an operator answers {0}", _answer, (letter,)
        if faults:
            yield True, "an operator answers {0}, which is slow to arrive", _post, (letter,)
        if faults and rare:
            yield True, "an operator answers {0}, and sends it again", _repeat, (letter,)


def _truths(world: World, shown: Shown) -> Iterator[str]:
    account = world.account(shown.action)
    undone = account.net <= 0 or account.reversals > 0
    happened = undone if shown.undo else account.effects > 0
    # Between faults, one retry is enough to show what another would do.
    may_retry = _retried(shown) not in world.marks
    for answer in shown.answers:
        if answer == "done":
            yield "done" if happened else "by_hand"
        elif answer == "not_done":
            if not happened and may_retry:
                yield answer
        elif answer != "retry" or may_retry:
            yield answer


def _retried(shown: Shown) -> Mark:
    action = shown.action
    return Mark("retried", action.saga, (action.step, action.item, shown.undo, shown.reason))


def _look(world: World, letter: Letter) -> None:
    if letter.word in ("retry", "not_done"):
        world.marks |= {_retried(letter.shown)}
    if letter.word != "retry":
        world.enter(letter.shown.action, answered=True)


def _answer(world: World, letter: Letter) -> None:
    _look(world, letter)
    if not deliver(world, letter):
        raise Violation("an answer that was offered did nothing", letter)


def _post(world: World, letter: Letter) -> None:
    _look(world, letter)
    world.letters |= {letter}


def _repeat(world: World, letter: Letter) -> None:
    _answer(world, letter)
    world.letters |= {replace(letter, stale=True)}


def deliver(world: World, letter: Letter) -> bool:
    shown, action = letter.shown, letter.shown.action
    world.letters -= {letter}
    undone = books.abandoned(world, action)
    word = "done" if letter.word == "by_hand" else letter.word
    if not world.tell(action.saga, Say("answer", shown, word, not letter.stale)):
        return False
    if letter.stale:
        raise Violation("a repeated or stale answer changed the saga", letter)
    account = world.account(action)
    if letter.word == "by_hand" and shown.undo:
        world.enter(action, reversals=account.reversals + 1, looked=True)
    elif letter.word == "by_hand":
        world.enter(action, effects=account.effects + 1)
    elif word == "decline":
        world.enter(action, declined=True)
    elif word == "dismiss" and shown.reason != "late_signal":
        _put_right(world, shown, undone)
        for remedy in _remedies(world, action):
            if books.stands(world, remedy):
                world.enter(remedy, weighed=True)
    elif word == "retry" and shown.reason == "held_back":
        for item in range(world.step(action).items or 1):
            world.enter(replace(action, item=item), weighed=True)
    return True


def _remedies(world: World, action: Action) -> Iterator[Action]:
    for step in world.sagas[action.saga].spec.steps:
        if step.remedies == action.step:
            yield from (replace(action, step=step.name, item=n) for n in range(step.items or 1))


def _put_right(world: World, shown: Shown, undone: bool) -> None:
    """They leave alone what the saga's own undo has yet to come to."""
    account, step = world.account(shown.action), world.step(shown.action)
    theirs = undone and (step.undo is None or account.looked or shown.undo)
    queued = world.sagas[shown.action.saga].view.work
    theirs &= not any(work.kind == "undo" and work.action == shown.action for work in queued)
    effects = account.effects if theirs else min(account.effects, 1)  # they take back a repeat
    reversals = effects if theirs else min(account.reversals, effects)
    world.enter(shown.action, effects=effects, reversals=reversals)
