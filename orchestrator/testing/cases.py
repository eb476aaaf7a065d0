"""The simulation for Django's own test runner."""

from functools import wraps
from typing import Any

from django.test import TestCase

from orchestrator.testing.simulation import Simulation


class SagaTestCase(TestCase):
    """`self.sagas` is a simulation, from `setUp` on. A failure shows the timelines."""

    databases = "__all__"
    sagas: Simulation

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)
        if (test := getattr(self, methodName, None)) is None:
            return

        @wraps(test)
        def reporting(*args: Any, **kwargs: Any) -> Any:
            try:
                return test(*args, **kwargs)
            except Exception as error:
                error.add_note(self.sagas.report())
                raise

        setattr(self, methodName, reporting)

    def setUp(self) -> None:
        super().setUp()
        self.sagas = self.enterContext(Simulation())
