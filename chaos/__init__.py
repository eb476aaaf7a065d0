"""Runs the reference shop under faults, then checks its books. See docs/chaos.md."""
