"""The books rule, for a family in which every saga has ended."""

from msgspec.structs import replace

from prove.specs import EFFECTIVE, Step
from prove.view import Action, Saga, Violation
from prove.world import Account, World


def abandoned(world: World, action: Action) -> bool:
    """Whether its saga, or an ancestor, has turned round or started over since."""
    for part in world.lineage(action):
        view = world.sagas[part.saga].view
        if view.undoing or part.generation < view.generation:
            return True
    return False


def balance(world: World, shown: set[Action]) -> None:
    for action, account in world.books.items():
        if not account.excused and shown.isdisjoint(world.lineage(action)):
            _entry(world, action, account)
    for saga in world.sagas.values():
        _ending(world, saga, shown)
    _signals(world)
    _held_events(world)


def _entry(world: World, action: Action, account: Account) -> None:
    step = world.step(action)
    if step.medium == "nothing":
        _undo_only(world, action, account)
    elif account.net < 0:
        rule = "reversed twice" if account.effects else "reversed, though it never happened"
        raise Violation(f"an action was {rule}", action)
    elif account.net > 1:
        raise Violation("an action stands twice", action)
    elif action.late:
        if not (account.effects or account.answered):
            raise Violation("a late signal was neither handled nor dismissed", action)
    elif abandoned(world, action):
        if account.net and (step.undo or step.place != "before") and step.medium != "child":
            what = "an action" if step.undo else "a pivot or a later step"
            raise Violation(f"{what} stands in a saga that was undone", action)
    elif account.reversals and not account.shown:
        raise Violation("an action was reversed in a saga that completed", action)


def _undo_only(world: World, action: Action, account: Account) -> None:
    if account.reversals > 1:
        raise Violation("an undo-only step ran twice", action)
    for part in world.lineage(action):
        view = world.sagas[part.saga].view
        if world.account(part).own_failure:
            return
        if account.reversals and view.status == "completed" and part.generation < view.generation:
            raise Violation("an undo-only step ran for a saga that only started over", action)


def _ending(world: World, saga: Saga, shown: set[Action]) -> None:
    view = saga.view
    if view.status != "completed":
        first = saga.spec.steps[0]
        if view.parent is None and first.medium == "nothing" and not first.conditional:
            runs = [a for x, a in world.books.items() if (x.saga, x.step) == (view.id, first.name)]
            if not any(account.reversals or account.answered for account in runs):
                raise Violation("an undo-only step never ran in a saga that was undone")
        return
    if view.parent and abandoned(world, view.parent):
        if not world.account(view.parent).shown:
            raise Violation("a child stays completed, though its parent was undone", view.id)
        return
    for step in (step for step in saga.spec.steps if step.name != view.dropped):
        for item in range(step.items or 1):
            action = Action(view.id, step.name, view.generation, item)
            if action not in shown and not world.account(action).excused:
                _claim(world, saga, step, action)


def _claim(world: World, saga: Saga, step: Step, action: Action) -> None:
    """What a completed saga says of an action, against what happened."""
    account, claimed = world.account(action), action in saga.view.succeeded
    heard = account.heard or (step.child and account.shown)
    if account.declined and claimed and not heard:
        raise Violation("a declined remedy counts as succeeded", action)
    if step.medium not in (*EFFECTIVE, "child"):
        return
    # A remedy that an upgrade has taken away counts only if it had run.
    remedies = (replace(action, step=x.name) for x in saga.spec.steps if x.remedies == step.name)
    remedied = any(x.step != saga.view.dropped or stands(world, x) for x in remedies)
    standing = stands(world, action)
    if claimed and not standing and not account.shown:
        raise Violation("an action counts as succeeded, but does not stand", action)
    if standing and not claimed and not (remedied or account.shown):
        raise Violation("an action stands, but does not count as succeeded", action)
    optional = remedied or step.items or step.remedies or step.name in saga.view.skipped
    if not (claimed or optional or account.shown):
        raise Violation("a saga completed without one of its steps", action)
    if step.remedies and standing:
        items = range(saga.spec.by_name[step.remedies].items or 1)
        made_up = [Action(action.saga, step.remedies, action.generation, n) for n in items]
        # Whoever was shown the step's success must also have been able to see the remedy's.
        others = [world.account(x) for x in made_up]
        told = account.weighed or account.shown
        told |= any(x.excused or (x.shown and not x.heard) for x in others)
        if not told and all(stands(world, x) or _left_behind(world, x) for x in made_up):
            raise Violation("a step and its remedy both stand, and nobody was told", action)


def stands(world: World, action: Action) -> bool:
    completed = (child.view.status == "completed" for child in world.children(action))
    return world.account(action).net > 0 or any(completed)


def _left_behind(world: World, child: Action) -> bool:
    """Whether a child that was undone left an effect that it never learned of."""
    return any(
        account.net > 0 and not (account.heard or account.excused) and child in world.lineage(part)
        for part, account in world.books.items()
    )


def _signals(world: World) -> None:
    """Each went to a wait whose try counted, was given back by an undo, or became late."""
    spent = 0
    for action, account in world.books.items():
        if action.late:
            spent += 1
        elif account.signals:
            step, parts = world.step(action), list(world.lineage(action))
            rewound = any(x.generation < world.sagas[x.saga].view.generation for x in parts)
            # A child is rewound before its parent's next try begins, and a cancel may prevent that.
            view = world.sagas[action.saga].view
            may_restart = any(world.sagas[x.saga].spec.restarts for x in parts if x != action)
            rewound |= may_restart and view.undoing and action not in dict(view.taken)
            spent += account.signals * bool(step.undo or step.question or not rewound)
    if spent != (sent := len(world.marked("signal"))):
        raise Violation(f"a signal {'vanished' if spent < sent else 'was used twice'}")


def _held_events(world: World) -> None:
    if world.marked("published"):
        return
    for action, account in world.books.items():
        holds = world.sagas[action.saga].spec.announces and world.step(action).medium == "database"
        if holds and account.heard and not abandoned(world, action):
            raise Violation("a saga completed, and its held events were not published", action)
