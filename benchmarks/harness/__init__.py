"""What measures a system from inside a trial. It starts no thread, so that it can fork callers."""
