"""A flow class, compiled. It stands where a saga's definition does, with no steps to run."""

from collections.abc import Iterator
from typing import Any

from orchestrator.authoring import events
from orchestrator.authoring.codec import Codec
from orchestrator.authoring.definition import Definition
from orchestrator.conf import options
from orchestrator.core.plan import Plan, Tracking
from orchestrator.core.values import bounded
from orchestrator.errors import DefinitionError

#: Begins the name of the subscriber that follows a flow's events.
SUBSCRIBER_PREFIX = "flow:"


class FlowDefinition(Definition):
    def __init__(self, flow: Any) -> None:
        self.saga = flow
        self.problems, self.warnings, self.code = [], [], {}
        if flow.name in options().database_for:
            self.problems.append("a flow stays in the main database. Drop it from DATABASE_FOR.")
        self.input = Codec(type(None))
        self.plan = Plan(name=flow.name, version=flow.version, steps=(), tracking=tracking_of(flow))


def tracking_of(flow: Any) -> Tracking:
    return Tracking(
        failures=frozenset(map(events.type_of, flow.failures)),
        pivot=frozenset(map(events.type_of, flow.pivot)),
        completed=tuple(map(_ending, flow.completed)),
        compensated=tuple(map(_ending, flow.compensated)),
        quiet_after=bounded(flow.quiet_after.total_seconds()),
        timeout_event=_blank(flow) if flow.timeout_event else None,
    )


def event_classes(flow: Any) -> Iterator[type]:
    timeout = [flow.timeout_event] if flow.timeout_event else []
    for listed in (
        *flow.progress,
        *flow.pivot,
        *flow.failures,
        *flow.completed,
        *flow.compensated,
        *timeout,
    ):
        yield from _parts(listed)


def _parts(listed: Any) -> tuple[type, ...]:
    return listed if isinstance(listed, tuple) and listed else (listed,)


def _ending(listed: Any) -> frozenset[str]:
    return frozenset(map(events.type_of, _parts(listed)))


def _blank(flow: Any) -> tuple[str, str]:
    cls = flow.timeout_event
    name = events.type_of(cls)
    try:
        return name, events.codec_of(cls).dump(cls(), what=name)
    except (TypeError, ValueError) as error:
        raise DefinitionError(
            f"{flow.__name__}.timeout_event is published with no data, so each field of "
            f"{cls.__name__} needs a default. Handlers find the key in self.context.key."
        ) from error
