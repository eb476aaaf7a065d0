from datetime import timedelta

from orchestrator.testing import Simulation, explore
from tests.lab.sagas import Local
from tests.lab.script import Script, effects
from tests.volume.test_databases import DONE, OWN, UNDONE, move, stored_in  # noqa: F401


def test_a_type_with_its_own_database_is_simulated_and_explored(move):  # noqa: F811
    move()

    def undone():
        return (Local.get("k").status, effects("k")) == ("compensated", UNDONE)

    explore(lambda sagas: Local.start(Script(), key="k"), undone, replay="local.c=errors")
    with Simulation() as sagas:
        run = Local.start(Script(), key="inline", inline=timedelta(seconds=5))

        assert (run.status, effects("inline")) == ("completed", DONE)
        assert [each.key for each in sagas.runs()] == list(stored_in(OWN)) == ["inline"]
