from tests.support.environment import ROOT, subprocess_env
from tests.support.waiting import wait_until

__all__ = ["ROOT", "subprocess_env", "wait_until"]
