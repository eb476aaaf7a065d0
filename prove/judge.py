"""The guarantees about when work may begin, and about what is left once all is quiet."""

from prove import books
from prove.specs import EFFECTIVE
from prove.view import Action, Violation, Work
from prove.world import World


def beginning(world: World, work: Work) -> None:
    if work.kind not in ("action", "spawn", "undo"):
        return
    if not world.inboxes and any(shown.reason == "late_success" for shown in world.shown()):
        rule = f"an {'undo' if work.undoes else 'action'} began while a late success was open"
        raise Violation(rule, work)
    if work.undoes:
        _undo_begins(world, work)
    else:
        _action_begins(world, work)


def _action_begins(world: World, work: Work) -> None:
    action, saga = work.action, world.sagas[work.action.saga]
    if saga.view.undoing or action.generation != saga.view.generation:
        raise Violation("an action began in a saga that had turned round", work)
    for name in saga.spec.ancestors[action.step]:
        step = saga.spec.by_name[name]
        optional = step.items or step.remedies or name in saga.spec.remedied
        optional = optional or name == saga.view.dropped
        needed = step.medium in EFFECTIVE and not optional and name not in saga.view.skipped
        if needed and not world.account(Action(action.saga, name, action.generation)).effects:
            raise Violation("an action began before one that it depends on had happened", work)


def _undo_begins(world: World, work: Work) -> None:
    action, saga = work.action, world.sagas[work.action.saga]
    if not books.abandoned(world, action):
        raise Violation("an undo began in a saga that had not turned round", work)
    if not world.inboxes and _past_pivot(world, action.saga, action.generation):
        raise Violation("an undo began after the pivot had succeeded, and nobody was told", work)
    if world.step(action).undo_first or world.account(action).looked:
        return
    for other, account in world.books.items():
        if (other.saga, other.generation) == (action.saga, action.generation) and not other.late:
            step = world.step(other)
            later = action.step in saga.spec.ancestors[other.step]
            if later and step.medium == "database" and step.undo and account.net > 0:
                raise Violation("a step was undone before a later one", work)


def _past_pivot(world: World, name: str, generation: int) -> bool:
    if (pivot := world.sagas[name].spec.pivot) is None:
        return False
    account = world.account(action := Action(name, pivot.name, generation))
    if account.shown:
        return False
    views = (child.view for child in world.children(action))
    return account.heard or any(_past_pivot(world, view.id, view.generation) for view in views)


def at_rest(world: World) -> bool:
    """Judge a quiet world. Returns whether it is closed: all has ended, and nothing is shown."""
    shown = world.shown()
    for each in shown:
        account = world.account(each.action)
        own = world.step(each.action).medium in EFFECTIVE and not each.undo
        if account.net > 1 and not (account.answered or account.excused):
            raise Violation("an action stands twice", each.action)
        if each.reason == "late_success" and own and not account.effects:
            raise Violation("a late success is shown for an action that never happened", each)
    if not all(saga.view.ended for saga in world.sagas.values()):
        if not shown:
            raise Violation("a saga is stuck, and nobody is told")
        return False
    if any(loose.kind == "command" for loose in world.loose):
        raise Violation("a command is still being sent after the end")
    for mark in world.marks:
        if mark.kind in ("lock", "wants_lock", "in_gate"):
            raise Violation("a lock or a gate is still held after the end", mark)
    for saga in world.sagas.values():
        if saga.view.generation > saga.spec.restarts:
            raise Violation("a saga started over too often", saga.view.id)
    books.balance(world, {each.action for each in shown})
    return not shown
