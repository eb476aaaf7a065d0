"""What states, plans and histories are made of."""

import dataclasses
import gc
from datetime import UTC, datetime, timedelta
from inspect import signature
from typing import get_args

import msgspec
import pytest

from orchestrator.core import decide, gates, lock_queue, plan, retry  # noqa: F401
from orchestrator.core import events as e
from orchestrator.core import triggers as t
from orchestrator.core.state import Job, State
from orchestrator.core.values import Failure, Lineage, Op, Ref, Value, bounded
from tests.core.scenario import DONE, Scenario, step


def family(base):
    return [base, *(kind for child in base.__subclasses__() for kind in family(child))]


def test_no_value_can_be_changed_since_copies_of_a_state_share_them():
    assert [kind for kind in family(Value) if not kind.__struct_config__.frozen] == []


def test_no_part_of_a_plan_can_be_changed_or_given_by_position():
    for kind in filter(dataclasses.is_dataclass, vars(plan).values()):
        assert kind.__dataclass_params__.frozen
        assert all(each.kind is each.KEYWORD_ONLY for each in signature(kind).parameters.values())


def test_values_cost_the_garbage_collector_nothing():
    assert not gc.is_tracked(t.Start("id", locks={"a": []}))


@pytest.mark.parametrize("blank", [State(), Lineage()])
def test_defaults_are_not_stored(blank):
    assert msgspec.json.encode(blank) == b"{}"


def test_a_flag_or_number_that_is_not_stored_is_false_or_zero_with_few_exceptions():
    """Changing a default changes what every stored saga means."""
    others = {
        f"{kind.__name__}.{field.name}": field.default
        for kind in (State, *family(Value))
        for field in msgspec.structs.fields(kind)
        if isinstance(field.default, int | float) and field.default
    }

    assert others == {
        **dict.fromkeys(["Progress.count", "Progress.begun", "Prepared.count", "Rule.per"], 1),
        **dict.fromkeys(["Setback.counted", "AttemptFailed.counted"], True),
        "Questioned.questioned": True,
    }


def test_a_database_steps_claim_records_only_who_took_it():
    saga = Scenario(step("a"))
    saga.run(Ref("a"), DONE)

    assert saga.all(e.AttemptStarted) == [e.AttemptStarted(Ref("a"), "worker")]


def test_a_gate_stores_no_defaults():
    assert msgspec.json.encode(gates.Gate(gates.Rule())) == b'{"rule":{}}'


def test_events_and_notices_are_stored_under_their_names_in_snake_case():
    assert e.StatusChanged("running").kind == "status_changed"
    for union in (e.Event, t.Notice):
        kinds = get_args(union)
        assert len({kind.__struct_config__.tag for kind in kinds}) == len(kinds)


def test_never_is_a_century_away():
    century = timedelta(days=36500).total_seconds()

    assert bounded(datetime.max.replace(tzinfo=UTC).timestamp()) == century
    assert bounded(timedelta.min.total_seconds()) == -century
    assert bounded(-5.0) == -5.0


def test_a_failure_reads_as_its_code_and_any_message():
    assert [str(Failure("no")), str(Failure("no", "not today"))] == ["no", "no: not today"]


def test_a_key_names_the_saga_generation_step_item_and_operation():
    state, action = State(id="id"), Ref("pay", item=2, generation=1)

    assert state.key(action) == state.key(action.check) == "id:1:pay:2:do"
    assert state.key(action.undo()) == "id:1:pay:2:undo"
    assert state.key(action.undo(3)) == "id:1:pay:2:undo.3"
    assert state.key(Ref("pay", Op.LATE)) == "id:0:pay:0:late"


def test_a_sealed_record_is_followed_by_a_new_one_under_the_same_key():
    keys = [State(id="id").record_key(Job(Ref("pay"), seals=seals)) for seals in (0, 2)]

    assert keys == ["id:0:pay:0:do", "id:0:pay:0:do#2"]


def test_a_saga_that_nothing_caused_is_its_own_correlation():
    given = Lineage("order", "event", depth=1)

    assert Scenario(step("a")).state.origin == Lineage(correlation="id", depth=0)
    assert Scenario(step("a"), start=t.Start("id", lineage=given)).state.origin == given


def test_a_state_counts_its_events():
    saga = Scenario(step("a"))

    assert saga.state.events == len(saga.history)
