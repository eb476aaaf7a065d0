"""Declaring event handlers, and the subscribers that this process knows."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeVar, Unpack, overload

from orchestrator.authoring import events, handlers, hints
from orchestrator.authoring.classes import members
from orchestrator.authoring.codec import Codec
from orchestrator.authoring.handlers import HandlerOptions
from orchestrator.authoring.options import check_options
from orchestrator.authoring.planning import PERSISTENT, guards_of, named_limits
from orchestrator.authoring.values import Limit
from orchestrator.core.plan import Guard, Policy
from orchestrator.errors import DefinitionError

F = TypeVar("F", bound=Callable[..., Any])


class Handler(handlers.Declared):
    _noun, _home = "handler", "Subscriber"
    takes_any_failure = False

    def refused(self, method: F) -> F:
        """Declare what happens, in a new transaction, when this handler raises `Rejected`."""
        return self._accompany(method, "@refused or @failed method")

    def failed(self, method: F) -> F:
        """Like `refused`, but also instead of parking an event whose attempts have run out."""
        self.takes_any_failure = True
        return self.refused(method)


@overload
def on(method: Callable[[Any, Any], object], /) -> Handler: ...
@overload
def on(**options: Unpack[HandlerOptions]) -> Callable[[Callable[[Any, Any], object]], Handler]: ...
def on(method: Any = None, /, **options: Any) -> Any:
    """Handle the event, or the union of events, that the method's parameter is annotated with."""

    def declare(method: Callable[..., Any]) -> Handler:
        if not callable(method) or isinstance(method, type):
            raise DefinitionError(
                "@on takes its event from the annotation: def handle(self, event: OrderCreated)."
            )
        check_options(f"handler {method.__name__!r}", options, HandlerOptions)
        return Handler(method, options)

    return declare if method is None else declare(method)


@dataclass(frozen=True, slots=True)
class Route:
    """How a subscriber deals with one type of event."""

    handler: Handler
    on_refusal: Callable[..., Any] | None
    codec: Codec
    policy: Policy
    limits: dict[str, Limit]

    def lacks_keys(self, keys: Mapping[str, str]) -> bool:
        """Whether a keyed limit's key has yet to be worked out."""
        return any(guard.keyed and guard.name not in keys for guard in self.policy.guards)


@dataclass(frozen=True, kw_only=True)
class Subscription:
    cls: Any
    name: str
    db: str
    queue: str
    sources: tuple[str, ...]
    routes: dict[str, Route]

    @cached_property
    def guarded(self) -> bool:
        return any(route.policy.guards for route in self.routes.values())


_classes: dict[str, Any] = {}


def register(cls: Any) -> None:
    handlers.register_once(_classes, cls)
    known.cache_clear()


def unregister(cls: Any) -> None:
    del _classes[cls.name]
    known.cache_clear()


@cache
def known() -> dict[str, Subscription]:
    """Raises if one is badly defined: a publisher must not pass it over in silence."""
    return {name: _compile(cls) for name, cls in sorted(_classes.items())}


def guards() -> Iterator[tuple[Subscription, str, Guard]]:
    """Each breaker and limit, with the name of the handler that it guards."""
    for subscription in known().values():
        for route in subscription.routes.values():
            for guard in route.policy.guards:
                yield subscription, route.handler.method.__name__, guard


def _compile(cls: Any) -> Subscription:
    routes: dict[str, Route] = {}
    for handler in members(cls, Handler).values():
        method = handler.method
        hint, _ = handlers.hints_of(method, "event")
        if hint is Any:
            raise DefinitionError(f"{method.__qualname__} must annotate its event with its class.")
        if on_refusal := handler.companion_in(cls):
            handlers.hints_of(on_refusal, "event", "failure")
        given, prefix = handler.options, f"subscriber.{cls.name}.{method.__name__}"
        policy = handlers.policy_of(cls, given, PERSISTENT, guards_of(prefix, given))
        for event in hints.alternatives(hint):
            try:
                name = events.type_of(event)
            except DefinitionError as error:
                raise DefinitionError(f"{method.__qualname__}: {error}") from None
            if name in routes:
                raise DefinitionError(
                    f"{cls.__name__} handles {name!r} twice. Merge the methods, or move one to a "
                    "subscriber of its own."
                )
            codec = handlers.codec_for(event, method)
            routes[name] = Route(handler, on_refusal, codec, policy, named_limits(prefix, given))
    if not routes:
        raise DefinitionError(f"{cls.__name__} handles no event. Decorate a method with @on.")
    return Subscription(
        cls=cls,
        name=cls.name,
        db=cls.db,
        queue=cls.queue,
        sources=tuple(cls.sources),
        routes=routes,
    )
