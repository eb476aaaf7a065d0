"""OpenTelemetry spans. They are on once the process has set a tracer provider, and name no payload.

A saga or message keeps its `traceparent` in Postgres, so batches and retries cannot lose it.
"""

import sys
from collections.abc import Callable
from typing import Any

from orchestrator.core import outcomes as o
from orchestrator.scope import Scope

_FAULTS = (o.Errored, o.GaveUp, o.Unstorable, o.Disrupted)


def is_on() -> bool:
    # Whoever set a provider has imported this, so a project without it imports nothing.
    api = sys.modules.get("opentelemetry.trace")
    return api is not None and not isinstance(
        api.get_tracer_provider(), api.ProxyTracerProvider | api.NoOpTracerProvider
    )


def mark(name: str, attributes: dict[str, str]) -> str:
    """A span under the current one for a start or a publish. Returns its traceparent."""
    from opentelemetry import trace

    carrier: dict[str, str] = {}
    with trace.get_tracer("orchestrator").start_as_current_span(
        name, kind=trace.SpanKind.PRODUCER, attributes=attributes
    ):
        _propagator().inject(carrier)
    return carrier.get("traceparent", "")


def attempt(work: Scope, run: Callable[[], o.Outcome]) -> o.Outcome:
    from opentelemetry import context, trace

    parent = _propagator().extract({"traceparent": work.traceparent}, context.Context())
    attributes = {
        "saga.kind": work.kind,
        "saga.name": work.owner,
        "saga.id": work.saga_id,
        "saga.key": work.business_key,
        "saga.step": work.method,
    }
    with trace.get_tracer("orchestrator").start_as_current_span(
        f"{work.owner} {work.label}",
        context=parent,
        kind=trace.SpanKind.CONSUMER,
        attributes={**attributes, "saga.attempt": work.number},
    ) as span:
        outcome = run()
        span.set_attribute("saga.outcome", type(outcome).__name__.lower())
        if error := getattr(outcome, "error", None):
            span.set_attribute("error.type", error.code)
        if isinstance(outcome, _FAULTS):
            span.set_status(trace.StatusCode.ERROR)
    return outcome


def _propagator() -> Any:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    return TraceContextTextMapPropagator()
