"""Breaks the core in many small ways, and counts how many its tests and the checker notice."""
