"""Whatever state OpenTelemetry is in, no saga fails."""

import sys
from types import ModuleType

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from tests.lab.sagas import Local
from tests.lab.tools import start


@pytest.mark.parametrize("module", [None, ModuleType("half imported")])
def test_it_is_missing_or_another_thread_is_importing_it(sagas, monkeypatch, module):
    monkeypatch.setitem(sys.modules, "opentelemetry.trace", module)

    assert sagas.finish(start(Local)).status == "completed"


@pytest.mark.parametrize("hook", ["on_start", "on_end"])
def test_a_span_processor_raises(sagas, monkeypatch, caplog, hook):
    provider = TracerProvider()
    provider.add_span_processor(type("Broken", (SpanProcessor,), {hook: lambda *_, **__: 1 / 0})())
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)

    assert sagas.finish(start(Local)).status == "completed"
    assert sagas.trace() == ["a", "b", "c"]
    assert "ZeroDivisionError" in caplog.text
