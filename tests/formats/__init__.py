"""Databases written by an earlier release, and the tests that open them.

`scenarios` lists the kinds of rest. After a change to what they do in the release, or to a graph
in `sagas`, record the dump again: `.venv/bin/python -m tests.formats.record`.
"""

from pathlib import Path

DUMP = Path(__file__).with_name("format_1.json.gz")
