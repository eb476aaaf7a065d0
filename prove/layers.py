"""Which plans are searched, and how deeply. The larger the plans, the smaller their alphabet."""

from collections.abc import Callable
from dataclasses import dataclass

from prove.alphabet import basic, children, core, full
from prove.plans import (
    at_once,
    interrupted,
    ordered,
    plans,
    remedies,
    starting_over,
    with_one_option,
)
from prove.specs import Scope, Spec


@dataclass(frozen=True)
class Layer:
    name: str
    plans: Callable[[], list[Spec]]
    scope: Scope


_NARROW = Scope(rare=False, overlap=False)
_ONE_FAULT = Scope(1, rare=False, overlap=False)
_AUDITED = Scope(1, audit=True)
_BRIEF = Scope(1, rare=False, overlap=False, audit=True)

QUICK = (
    Layer("one step", lambda: plans(full), Scope(audit=True)),
    Layer("one step, an option", lambda: with_one_option(plans(full)), _AUDITED),
    Layer("two core steps", lambda: plans(core, core), _AUDITED),
    Layer(
        "two steps, one basic, an option",
        lambda: with_one_option(plans(core, basic, chains=True)),
        _BRIEF,
    ),
    Layer("two steps in a row", lambda: plans(core, core, chains=True), _NARROW),
    Layer("core remedies", lambda: remedies(core, core), _NARROW),
    Layer("basic remedies, an option", lambda: with_one_option(remedies(core, basic)), _BRIEF),
    Layer("children that start over", lambda: starting_over(children), _AUDITED),
)

FULL = (
    Layer("one step", lambda: plans(full), Scope(audit=True)),
    Layer("one step", lambda: plans(full), Scope(3, rare=False)),
    Layer("one step, an option", lambda: with_one_option(plans(full)), _AUDITED),
    Layer("one step, an option", lambda: with_one_option(plans(full)), _NARROW),
    Layer("two core steps", lambda: plans(core, core), Scope(rare=False)),
    Layer("two steps, one basic", lambda: plans(full, basic), _NARROW),
    Layer("two steps", lambda: plans(full, full), _ONE_FAULT),
    Layer("two steps, an option", lambda: with_one_option(plans(core, basic)), _ONE_FAULT),
    Layer("two basic steps, an option", lambda: with_one_option(plans(basic, basic)), _NARROW),
    Layer("two children", lambda: plans(children, children), _NARROW),
    Layer("remedies", lambda: remedies(full, full), _NARROW),
    Layer("remedies, an option", lambda: with_one_option(remedies(core, basic)), _NARROW),
    Layer("basic remedies", lambda: remedies(basic, basic), Scope(3)),
    Layer("upgrades after the pivot", lambda: interrupted(core), Scope()),
    Layer("starting over", lambda: starting_over(full), Scope()),
    Layer("three basic steps", lambda: plans(basic, basic, basic), Scope(rare=False)),
    # With two faults, one such plan can have millions of states, and needs 10 GB of memory.
    Layer("three core steps at once", lambda: at_once(plans(core, core, core)), _ONE_FAULT),
    Layer("three core steps, other graphs", lambda: ordered(plans(core, core, core)), _NARROW),
)
