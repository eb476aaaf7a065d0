"""The `celery` command, for a demo that starts five of them at once."""

import gc
import os

from celery import signals
from celery.__main__ import main


@signals.worker_init.connect
@signals.beat_init.connect
def _collect_from_now_on(**kwargs: object) -> None:
    # Frozen, what was imported is not walked again, here or in the pool's processes.
    gc.freeze()
    gc.enable()


if __name__ == "__main__":
    gc.disable()  # Imports make many objects and next to no garbage.
    os.environ["CELERY_SKIP_CHECKS"] = "1"  # They would load the admin's pages and every view.
    main()
