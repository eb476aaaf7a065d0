"""A partition cuts what it says, and only inside the run's own namespace."""

import socket
import subprocess
import sys

import pytest

from tests.support import ROOT

SCRIPT = """
import socket, subprocess, sys
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from chaos.rig import hosts

CLIENT = '''
import socket
with socket.socket(type=socket.SOCK_DGRAM) as client:
    client.settimeout(float(input()))
    client.sendto(b"?", ("127.0.0.1", 5000))
    client.recv(1)
'''

hosts.isolate()
with ExitStack() as stack, socket.socket(type=socket.SOCK_DGRAM) as server:
    [host] = hosts.create_hosts(1, Path(sys.argv[1]), stack)
    server.bind(("127.0.0.1", 5000))
    whole = (nullcontext, 30, 30)
    for state, asking, answering in [whole, (host.unanswered, 30, 1), (host.cut_off, 1, 1), whole]:
        with state():
            argv = [*host.enter, sys.executable, "-S", "-c", CLIENT]
            client = subprocess.Popen(argv, stdin=subprocess.PIPE)
            client.stdin.write(b"%f\\n" % answering)
            client.stdin.close()
            server.settimeout(asking)
            arrived = False
            with suppress(OSError):
                sender = server.recvfrom(1)[1]
                arrived = True
                server.sendto(b"!", sender)
            print(arrived, client.wait() == 0)
"""


def test_a_host_reaches_the_servers_except_in_a_partition(tmp_path):
    interfaces = socket.if_nameindex()

    run = subprocess.run(
        [sys.executable, "-c", SCRIPT, tmp_path], cwd=ROOT, capture_output=True, text=True
    )

    if "--hosts needs Linux" in run.stderr or "could not run `unshare" in run.stderr:
        pytest.skip("This machine gives no network namespaces.")
    # Whether a question arrived, and whether its answer did.
    outcomes = ["True True", "True False", "False False", "True True"]
    assert run.stdout.splitlines() == outcomes, run.stderr
    assert socket.if_nameindex() == interfaces
