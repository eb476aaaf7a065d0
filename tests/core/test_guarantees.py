"""The core in the checker's world: every state of small plans, and walks through large ones."""

from dataclasses import replace
from functools import cache
from random import Random

import pytest

from prove.adapter import coverage
from prove.adapter.flows import search_flows
from prove.adapter.plans import plan_of
from prove.layers import QUICK
from prove.search import search
from prove.walk import random_spec, walk

WALKS = 500


def first_of_each_rule(results):
    findings = {}
    for result in results:
        findings = result.findings | findings
    return "\n\n".join(map(str, findings.values()))


@cache
def violations(layer):
    return first_of_each_rule(search(spec, layer.scope) for spec in layer.plans())


@pytest.mark.parametrize("layer", QUICK, ids=lambda layer: layer.name)
def test_no_state_breaks_a_rule(layer):
    if found := violations(layer):
        pytest.fail(found, pytrace=False)


def test_no_random_walk_breaks_a_rule():
    if found := first_of_each_rule(map(walk, range(WALKS))):
        pytest.fail(found, pytrace=False)


@pytest.mark.timeout(600)
def test_the_searches_reach_every_trigger_outcome_event_effect_and_option():
    for layer in QUICK:
        violations(layer)
    search_flows()

    assert coverage.everything() - coverage.reached() == set()


@pytest.mark.parametrize("seed", range(20))
def test_a_saga_is_tied_to_its_version_and_graph_but_not_to_its_policies(seed):
    plan = plan_of(random_spec(Random(seed)))
    first, *rest = plan.steps
    retuned = replace(first, policy=replace(first.policy, queue="elsewhere", timeout=1.0))
    changed = replace(first, conditional=not first.conditional)

    assert replace(plan, steps=(retuned, *rest), deadline=1.0).shape == plan.shape
    assert replace(plan, steps=(changed, *rest)).shape != plan.shape
    assert replace(plan, version=2).shape != plan.shape
