"""Each feature at its usual size and at ten times that: `./run bench --scale`."""
