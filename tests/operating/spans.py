"""Writes each span to the file that TEST_SPANS names."""

import json
import os

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

provider = TracerProvider()
exporter = ConsoleSpanExporter(
    out=open(os.environ["TEST_SPANS"], "a"),  # noqa: SIM115
    formatter=lambda span: json.dumps(json.loads(span.to_json())) + "\n",
)
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
