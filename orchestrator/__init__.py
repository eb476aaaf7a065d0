from orchestrator.errors import InvalidInput, KeyConflict, Rejected, RunNotFound, TryAgain

__all__ = ["InvalidInput", "KeyConflict", "Rejected", "RunNotFound", "TryAgain"]
