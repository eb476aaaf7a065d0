import time


def wait_until(condition, timeout=30, interval=0.02):
    """Return the first true value of `condition()`, or fail the test after `timeout` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"The condition still gave {value!r} after {timeout:g} s.")
        time.sleep(interval)
    return value
