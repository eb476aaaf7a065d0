"""The reference pages list what the code has: no less, and no more."""

import ast
import inspect
import re
from datetime import timedelta
from functools import reduce
from pkgutil import resolve_name

import pytest

import orchestrator
from orchestrator import testing
from orchestrator.authoring import options
from orchestrator.conf import Options
from orchestrator.execution.attempt import Context
from tests.docs.pages import text_of
from tests.support import ROOT

PUBLIC = {name: getattr(each, name) for each in (orchestrator, testing) for name in each.__all__}
API = text_of("api.md")
CALLS = re.findall(r"`([\w.]+)\(([^`]*)\)`", API)
UNITS = {
    "s": timedelta(seconds=1),
    "min": timedelta(minutes=1),
    "days": timedelta(days=1),
    "MiB": 2**20,
    "": 1,
}


def names_in(text):
    """Those that a code span begins with, as `wait` and `Run` in "`Run.wait(timeout)`"."""
    return {name for span in re.findall(r"`([\w.]+)[^`\n]*`", text) for name in span.split(".")}


def first_cells(text):
    return "\n".join(re.findall(r"^\| (`.*?) \|", text, re.MULTILINE))


def members_of(cls):
    fields = (name for base in cls.__mro__ for name in vars(base).get("__annotations__", ()))
    return {name for name in (*dir(cls), *fields) if not name.startswith("_")}


def assigned_in(cls):
    return set(re.findall(r"self\.([a-z]\w*) =", inspect.getsource(cls)))


def test_every_public_name_is_listed():
    assert PUBLIC.keys() - names_in(API) == set()


@pytest.mark.parametrize(
    "name",
    [
        "Alert",
        "Answer",
        "DeadLetter",
        "Exploration",
        "Failure",
        "Flow",
        "ItemOutcome",
        "Participant",
        "Run",
        "Saga",
        "Simulation",
        "Step",
        "Subscriber",
    ],
)
def test_every_member_of_a_public_class_is_listed(name):
    assert members_of(PUBLIC[name]) - names_in(API) == set()


def test_what_a_run_and_a_steps_context_hold_is_listed():
    (row,) = re.findall(r"^\| `self.context` \|(.*)", text_of("sagas.md"), re.MULTILINE)

    assert names_in(row) == members_of(Context) | assigned_in(Context)
    assert assigned_in(orchestrator.Run) <= names_in(API)
    assert set(orchestrator.Status) <= names_in(first_cells(text_of("sagas.md")))


def test_the_signatures_are_the_real_ones():
    documented = {name: given for name, given in CALLS if name.partition(".")[0] in PUBLIC}
    real = {}
    for name in documented:
        first, *rest = name.split(".")
        found = inspect.signature(reduce(getattr, rest, PUBLIC[first])).parameters.values()
        bare = [
            each.replace(default=each.empty, annotation=each.empty)
            for each in found
            if each.name != "self"
        ]
        real[name] = str(inspect.Signature(bare))[1:-1].replace(" /,", "")

    assert "Saga.start" in documented
    assert documented == real


def test_the_options_are_those_that_the_decorators_take():
    table = API.partition("### Options")[2].partition("\n## ")[0]
    groups = (each for each in vars(options).values() if hasattr(each, "__optional_keys__"))

    assert names_in(first_cells(table)) == {name for g in groups for name in g.__annotations__}


def test_the_names_in_other_modules_exist():
    paths = re.findall(r"`(orchestrator\.[\w.]+)`", API)

    assert paths
    assert all(map(resolve_name, paths))


def test_the_settings_and_their_defaults_are_the_real_ones():
    def value(text):
        if text.startswith("`"):
            return ast.literal_eval(text.strip("`"))
        number, _, unit = text.partition(" ")
        return int(number) * UNITS[unit]

    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|", text_of("settings.md"), re.MULTILINE)

    assert {key: value(default) for key, default in rows} == Options().model_dump(by_alias=True)


def test_the_checks_are_the_real_ones():
    source = "".join(path.read_text() for path in ROOT.glob("orchestrator/**/*.py"))
    ids = re.compile(r"sagas\.[A-Z]\d{3}")

    assert set(ids.findall(first_cells(text_of("checks.md")))) == set(ids.findall(source)) != set()


def test_every_command_is_listed():
    commands = {path.stem for path in ROOT.glob("orchestrator/management/commands/[!_]*.py")}

    assert commands
    assert commands <= names_in(text_of("commands.md"))
