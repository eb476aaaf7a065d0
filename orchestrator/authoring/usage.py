"""The databases and queues that this project's sagas, subscribers and participants work on."""

from orchestrator.authoring import participants, registry, subscribers
from orchestrator.conf import options
from orchestrator.core.plan import Policy


def services() -> dict[str, tuple[str, str]]:
    """The database and queue of each subscriber and participant."""
    return {
        **{f"The subscriber {s.name!r}": (s.db, s.queue) for s in subscribers.known().values()},
        **{
            f"The participant {s.cls.name!r}": (s.cls.db, s.cls.queue)
            for s in participants.known().values()
        },
    }


def databases() -> set[str]:
    """Each of them needs the engine's tables."""
    of_steps = (policy.db for policy in _policies() if policy.db)
    return {*options().databases, *of_steps, *(alias for alias, _ in services().values())}


def queues() -> set[str]:
    """The default queue is "". A remote step's participant has workers of its own."""
    of_steps = (policy.queue for policy in _policies())
    return {"", *of_steps, *(queue for _, queue in services().values())}


def _policies() -> list[Policy]:
    steps = (step for found in registry.definitions() for step in found.plan.steps)
    return [policy for step in steps for policy in step.policies.values()]
