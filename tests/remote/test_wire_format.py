"""The documented wire format is the engine's, and is enough for a participant."""

import json
import re
import subprocess
import sys
from typing import get_args

import msgspec
import pytest

from orchestrator.transport import wire
from tests.remote import cloudevents
from tests.remote.projects import EXAMPLES
from tests.support import ROOT

PAGE = (ROOT / "docs/wire-format.md").read_text()
FORMS = {
    "Commands": (wire.COMMAND_TASK, wire.Command),
    "Replies": (wire.REPLY_TASK, wire.Reply),
    "Events": (wire.EVENTS_TASK, wire.Batch),
    "Upkeep": (wire.UPKEEP_TASK, wire.Upkeep),
}
SECTIONS = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", PAGE, re.MULTILINE))
# kombu imports Django if it is there, so these are taken away rather than looked for.
LOADS_THE_COURIER = """
import sys
sys.modules.update(dict.fromkeys(["orchestrator", "django", "msgspec", "pydantic"]))
from courier.celery import app
print(*app.tasks, *sys.modules)
"""


def examples(text):
    return [block or span for block, span in re.findall(r"```json\n([^`]*)```|`(\{[^`]*\})`", text)]


def decoded(section):
    return [
        msgspec.json.decode(text, type=FORMS[section][1]) for text in examples(SECTIONS[section])
    ]


@pytest.mark.parametrize("section", FORMS)
def test_the_engine_reads_every_attribute_of_the_examples(section):
    assert f"`{FORMS[section][0]}`" in SECTIONS[section]
    assert decoded(section)
    for text, message in zip(examples(SECTIONS[section]), decoded(section), strict=True):
        assert json.loads(text).items() <= json.loads(msgspec.json.encode(message)).items()


def test_no_example_is_left_out():
    assert len(examples(PAGE)) == sum(len(decoded(section)) for section in FORMS)
    assert {type(message) for message in decoded("Upkeep")} == set(get_args(wire.Upkeep))


def test_the_example_command_and_event_are_cloudevents():
    ((command,), (batch,)) = examples(SECTIONS["Commands"]), decoded("Events")
    (event,) = map(bytes, batch.events)

    assert msgspec.json.decode(event, type=wire.Envelope).key == "order:42"
    assert cloudevents.faults(json.loads(command)) == cloudevents.faults(json.loads(event)) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("id", None),
        ("specversion", 1),
        ("source", "/two words"),
        ("subject", "a\nb"),
        ("time", "2026-01-04T10:00:00"),
        ("reply_to", "shop"),
        ("depth", 2**31),
        ("depth", 1.5),
        ("origin", {}),
    ],
)
def test_the_cloudevents_rules_catch_a_bad_attribute(name, value):
    (command,) = examples(SECTIONS["Commands"])

    assert cloudevents.faults(json.loads(command) | {name: value}) == [name]


def test_the_plain_participant_imports_neither_this_package_nor_django():
    argv, env = [sys.executable, "-c", LOADS_THE_COURIER], {"REDIS_URL": "memory://"}

    loaded = subprocess.check_output(argv, cwd=EXAMPLES, env=env, text=True).split()

    written = {f"courier.{path.stem}" for path in (EXAMPLES / "courier").glob("[!_]*.py")}
    assert {wire.COMMAND_TASK, *written} <= set(loaded)
