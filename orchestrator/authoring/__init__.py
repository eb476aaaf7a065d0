"""Turns saga classes into plans for the core and code for the executor."""
