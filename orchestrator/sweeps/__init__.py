"""Bounded passes that repair and tidy. Any number may run at once, anywhere."""
