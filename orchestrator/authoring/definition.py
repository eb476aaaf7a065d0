"""A saga class, compiled: its plan, its codecs, and what is wrong with it."""

from functools import cached_property
from typing import Any

from orchestrator.authoring import hints
from orchestrator.authoring.classes import members
from orchestrator.authoring.ordering import inherited_steps, unmet_demands
from orchestrator.authoring.planning import declared_steps, plan_steps
from orchestrator.authoring.slips import likely_slips
from orchestrator.authoring.step_code import Findings, code_of
from orchestrator.authoring.steps import Step
from orchestrator.conf import options
from orchestrator.core.plan import Plan
from orchestrator.core.rules import broken_rules
from orchestrator.core.values import bounded
from orchestrator.errors import DefinitionError, InvalidInput


class Definition:
    def __init__(self, saga: Any) -> None:
        self.saga = saga
        findings = Findings()
        self.problems, self.warnings = findings.problems, findings.warnings
        steps = declared_steps(saga)
        self.input = findings.codec("its input", lambda: hints.input_type(saga))
        self.code = {step.name: code_of(saga, step, findings) for step in steps}
        self.plan = Plan(
            name=saga.name,
            version=saga.version,
            steps=tuple(plan_steps(saga, steps, self._fallbacks())),
            deadline=bounded(saga.deadline.total_seconds()) if saga.deadline else None,
            restarts=saga.restarts,
        )
        inherited = inherited_steps(saga)
        # With a step out of its place, the rules would judge a graph that nobody wrote.
        misplaced = _unnamed(saga) or unmet_demands(saga, steps, inherited)
        self.problems += misplaced or broken_rules(self.plan, inherited)
        self.warnings += likely_slips(saga, self.input.annotation, list(self.code.values()))
        self._check_signals()
        self._check_upgrades()
        self._check_database()

    @cached_property
    def result_sources(self) -> dict[str, list[str]]:
        """For each step, its dependencies that have a single result."""
        plan = self.plan
        sources = [
            s.name
            for s in plan.steps
            if self.code[s.name].has_result and not (s.fans_out or s.wait)
        ]
        return {name: [s for s in sources if s in found] for name, found in plan.ancestors.items()}

    def require_sound(self) -> "Definition":
        if self.problems:
            raise DefinitionError("\n".join(f"{self.plan}: {fault}" for fault in self.problems))
        return self

    def _fallbacks(self) -> dict[str, str]:
        stored = {}
        for name, code in self.code.items():
            if (fallback := code.step.options.get("fallback")) is not None:
                try:
                    stored[name] = code.result.dump(fallback, what=f"the fallback of {name!r}")
                except InvalidInput as error:
                    self.problems.append(str(error))
        return stored

    def _check_signals(self) -> None:
        for signal, steps in self.plan.waits.items():
            given = [self.code[step.name].step.options for step in steps]
            if len({(o["payload"], o.get("choices"), o.get("permission")) for o in given}) > 1:
                self.problems.append(
                    f"the waits for {signal!r} expect different payloads, choices or permissions. "
                    "Make them alike, or give the signals different names."
                )

    def _check_database(self) -> None:
        settings, steps = options(), self.plan.steps
        if not (settings.database_for and settings.coordinates):
            return
        home = settings.database_of(self.plan.name)
        protected = self.plan.limited or any(step.takes_locks for step in steps)
        if protected and home != settings.main_database:
            self.problems.append(
                f"it has locks or limits, which bind only the sagas in {settings.main_database!r}. "
                "Take it out of SAGAS['DATABASE_FOR'], and move other types instead."
            )
        for child in (step.child for step in steps if step.child):
            if settings.database_of(child) != home:
                self.problems.append(
                    f"its child {child} is stored with it, in {home!r}. Give both the same "
                    "database in SAGAS['DATABASE_FOR']."
                )

    def _check_upgrades(self) -> None:
        versions = [upgrade.version for upgrade in self.saga.upgrades]
        for version in sorted(set(versions)):
            if version >= self.plan.version:
                self.problems.append(
                    f"its Upgrade(version={version}) could never apply. Name the version that "
                    "sagas move from, which must be an older version."
                )
            elif versions.count(version) > 1:
                self.problems.append(f"it has more than one Upgrade(version={version}). Keep one.")
        for upgrade in self.saga.upgrades:
            named = {*upgrade.renamed.values(), *upgrade.skipped, *upgrade.results}
            for name in sorted(named - self.code.keys()):
                self.problems.append(
                    f"its Upgrade(version={upgrade.version}) names {name!r}, which is not one of "
                    "its steps. Correct the mapping."
                )


def _unnamed(saga: type) -> list[str]:
    """A step learns its name as its class is made."""
    return [
        f"step {name!r} was set on the class after it was made, and would be stored as "
        f"{step.name!r}. Write it in the class's body, or pass it to type()."
        for name, step in members(saga, Step).items()
        if step.name != name
    ]
