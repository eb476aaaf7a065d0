import time


def wait_until(condition, timeout=30, interval=0.02):
    """Return the first true value of `condition()`, or fail the test after `timeout` seconds."""
    __tracebackhide__ = True
    began = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - began) > timeout:
            raise AssertionError(f"The condition still gave {value!r} after {timeout:g} s.")
        time.sleep(max(interval, min(waited / 15, 0.1)))  # a long wait need not cost much CPU
    return value
