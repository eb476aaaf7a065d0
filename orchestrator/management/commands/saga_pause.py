from argparse import Namespace

from orchestrator.api.run import Run
from orchestrator.management.acting import PauseCommand


class Command(PauseCommand):
    help = "Begin no further attempt in some sagas, in a whole type, or on a queue."
    verb, past = "pause", "Paused"

    def act(self, run: Run, options: Namespace) -> None:
        run.pause(self.reason, actor=self.actor)
