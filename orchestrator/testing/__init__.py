"""Test sagas with no workers and no sleeping. It needs the `testing` extra.

The production core, executor and barrier run on real Postgres. Only the clock and the broker are
replaced.
"""

from orchestrator.testing.cases import SagaTestCase
from orchestrator.testing.explorer import Exploration, Violation, explore
from orchestrator.testing.simulation import Simulation

__all__ = ["Exploration", "SagaTestCase", "Simulation", "Violation", "explore"]
