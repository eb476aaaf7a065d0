"""Real business processes, written on the public API alone. No code is taken from the sources."""
