from argparse import Namespace

from orchestrator.api.run import Run
from orchestrator.management.acting import PauseCommand


class Command(PauseCommand):
    help = "End a pause of some sagas, of a whole type, or of a queue."
    verb, past = "resume", "Resumed"
    usual_status = "paused"

    def act(self, run: Run, options: Namespace) -> None:
        run.resume(self.reason, actor=self.actor)
