"""What databases, providers and participants do with a request that reaches them."""

from prove.specs import CALLS, KEY_WINDOW, REMOTE, Medium, Step
from prove.view import Say, Verb, Work
from prove.world import Loose, Mark, World

SUCCESSES = ("done", "found", "unstorable")
_DENIALS = ("refused", "restart", "try_again")


def medium_of(world: World, work: Work) -> Medium:
    step = world.step(work.action)
    if work.kind in ("prepare", "spawn", "judge"):
        return "nothing"
    return (step.undo if work.undoes else step.late if work.action.late else None) or step.medium


def perform(world: World, work: Work) -> str:
    """Carry out an action, undo or handler under its key, and give the service's answer."""
    if work.undoes:
        return _undo(world, work)
    if work.key not in world.records:
        world.records[work.key] = "done"
        world.enter(work.action, effects=world.account(work.action).effects + 1)
    return world.records[work.key]


def answers(step: Step) -> bool:
    return step.undo_answers and step.undo != "database" and step.medium in (*CALLS, "relay")


def is_forgotten(world: World, key: str) -> bool:
    """Then its effect can no longer be found by it."""
    return (key, KEY_WINDOW) in world.ages


def _undo(world: World, work: Work) -> str:
    step, account = world.step(work.action), world.account(work.action)
    informed = work.gets_result and not account.unstorable
    # Only an action in the same database, or a provider's, can be looked for.
    blind = step.medium not in CALLS and step.undo not in REMOTE and not step.on_refusal
    if step.undo == "database" and work.key in world.records:
        return world.records[work.key]
    world.enter(work.action, looked=True)
    if informed or blind:
        found = True
    elif step.look == "replays" and is_forgotten(world, work.action_key):
        found = False
    else:
        found = (account.net if step.look == "left" else account.effects) > 0
    remembers = step.look == "replays" or step.undo in ("database", *REMOTE)
    answer = ("found" if found else "nothing") if answers(step) else "done"
    if step.on_refusal and answer == "nothing" and Mark("denied", work.action_key) in world.marks:
        answer = "found"  # what the refusal left behind
    if work.key in world.records:
        return world.records[work.key] if remembers else answer
    if found or remembers:
        world.records[work.key] = answer
    if found:
        world.enter(work.action, reversals=account.reversals + 1)
    return answer


def serve(world: World, work: Work) -> str:
    """A participant's answer to a command, as the wire format lays it down."""
    records, tried = world.records, Mark("tried", work.action_key) in world.marks
    if work.kind == "check":
        if tried and work.key not in records:
            return "gave_up"
        return records.setdefault(work.key, "absent")
    if not work.undoes:
        barred = Mark("tried", work.key, "barred") in world.marks and work.key not in records
        return "gave_up" if barred else perform(world, work)
    if tried:
        world.marks |= {Mark("tried", work.action_key, "barred")}
    elif records.setdefault(work.action_key, "absent") != "done":
        return "absent"
    return "found" if (answer := perform(world, work)) == "done" and not tried else answer


def forget_old_key(world: World, key: str) -> None:
    """A request sent after the provider has forgotten its key is a new one."""
    if is_forgotten(world, key):
        world.records.pop(key, None)
        # A report under the key will now be of another request, so an excuse for this one stays.
        for action, account in list(world.books.items()):
            if key in account.excused:
                world.enter(action, excused=account.excused | {"forgotten"})
        world.ages = tuple(entry for entry in world.ages if entry[0] != key)


def go_unheard(world: World, work: Work) -> None:
    """Only a key whose answer was not heard can be sent again, so only its age is kept."""
    provided = medium_of(world, work) in CALLS and work.key in world.records
    # A result that follows a "no" is at least reported while its key is still remembered.
    provided &= Mark("denied", work.key) not in world.marks
    if provided and all(key != work.key for key, _ in world.ages):
        world.ages = tuple(sorted((*world.ages, (work.key, 0))))


def send_word(world: World, verb: Verb, work: Work, word: str, current: bool) -> None:
    """Tell the saga how some work has ended."""
    if word in SUCCESSES and work.action in world.books:
        account = world.books[work.action]
        acted = not work.undoes and account.effects > 0
        world.enter(work.action, heard=account.heard or acted, excused=account.excused - {work.key})
        if world.ages:
            world.ages = tuple(entry for entry in world.ages if entry[0] != work.key)
    elif word in _DENIALS and any(x.word == "callback" for x in world.loose if x.work == work):
        world.marks |= {Mark("denied", work.key)}
    world.tell(work.action.saga, Say(verb, work, word, current))


def has_result(world: World, request: Loose) -> bool:
    calls = request.work.kind == "action" and medium_of(world, request.work) == "external"
    return calls and request.word == "worker"


def land(world: World, request: Loose, reported: bool, instead: str | None = None) -> None:
    """Unless it is `reported` at once, word of it may come at any later time."""
    world.drop(request)
    work, before = request.work, world.account(request.work.action)
    answer = perform(world, work)
    if instead:
        answer = instead
        world.enter(work.action, unstorable=True)
    go_unheard(world, work)
    sure = request.word == "callback" or request.age >= KEY_WINDOW
    if before.answered and world.account(work.action).net != before.net:
        world.enter(work.action, excused=before.excused | {work.key})
    if request.word != "nobody":
        by_worker = request.word == "worker"
        message = Loose("report" if by_worker else "reply", work, answer, False, sure)
        if reported:
            arrive(world, message)
        else:
            world.add(message)


def arrive(world: World, message: Loose) -> None:
    world.drop(message)
    verb: Verb = "report" if message.kind == "report" else "reply"
    send_word(world, verb, message.work, message.word, message.current)
