from benchmarks.engine.settings import *  # noqa: F403
from benchmarks.engine.settings import INSTALLED_APPS as _ENGINE

INSTALLED_APPS = [*_ENGINE, "benchmarks.scale"]
