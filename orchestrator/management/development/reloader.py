"""Django's autoreloader, for a process whose main thread is a Celery worker."""

import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from django.apps import apps
from django.utils.autoreload import StatReloader

from orchestrator.management.development import say

_DISCOVERED = ("sagas.py", "subscribers.py", "participants.py", "tasks.py")


class Reloader(StatReloader):
    def __init__(self, since: float) -> None:
        super().__init__()
        self._since = since

    def wait_for_change(self) -> None:
        if apps.apps_ready:
            folders = [Path(app.path) for app in apps.get_app_configs()]
            self.extra_files.update(folder / name for folder in folders for name in _DISCOVERED)
        self.run_loop()

    def watch_sources_of(self, error: BaseException | None) -> None:
        """A module that failed to import is not in `sys.modules`, where Django looks."""
        while error is not None:
            names = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
            if isinstance(error, SyntaxError) and error.filename:
                names.append(error.filename)
            self.extra_files.update(map(Path, names))
            error = error.__cause__

    def snapshot_files(self) -> Iterator[tuple[Path, float]]:
        # Django passes over a file that it sees for the first time, which would miss a new file,
        # and one saved while the worker was loading.
        for path, saved in super().snapshot_files():
            if self._since < saved <= time.time():
                self.notify_file_changed(path)
            yield path, saved

    def notify_file_changed(self, path: object) -> None:
        if not self.should_stop:
            say(f"{path} changed, reloading.")
            self.stop()
