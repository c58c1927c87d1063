"""The service seen from another machine, which is a second network namespace."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

import augpipe as ap
from augpipe.cli import main
from augpipe.tfdata import loopback
from tests.tfdata.processes import PATIENCE, ROOT, free_ports, python

ADDRESSES = ["10.9.0.1", "fd09::1"] if socket.has_dualstack_ipv6() else ["10.9.0.1"]
KNOCK = """
import socket, sys
def is_open(host):
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        return probe.connect_ex((host, int(sys.argv[1]))) == 0
print(sum(map(is_open, sys.argv[2:])))
"""


def run(command):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextlib.contextmanager
def neighbor():
    """Gives a function that counts on how many of our addresses the neighbor reaches a port."""
    command = ["unshare", "--net", "sh", "-c", "echo; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        there = ["nsenter", f"--net=/proc/{other.pid}/ns/net"]
        run(f"ip link set lo up; ip link add end1 type veth peer name end2 netns {other.pid}")
        for end, ip in enumerate(["ip", " ".join([*there, "ip"])], 1):
            run(f"{ip} addr add 10.9.0.{end}/24 dev end{end}; {ip} link set end{end} up")
            if len(ADDRESSES) > 1:
                run(f"{ip} addr add fd09::{end}/64 dev end{end} nodad")
        knock = [*there, sys.executable, "-S", "-c", KNOCK]
        yield lambda port: int(subprocess.check_output([*knock, str(port), *ADDRESSES]))


def listening_ports():
    """Of every process in this namespace."""
    rows = [line.split() for line in run("cat /proc/net/tcp*").splitlines()]
    return {int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"}


def survey():
    import tensorflow as tf

    with neighbor() as reached, ap.local_service(1) as service:

        def look():
            return [reached(port) for port in listening_ports()]

        with python("-m", "augpipe", "worker", "--dispatcher", service.address) as command:
            os.kill(first := service.pids[0], signal.SIGKILL)
            command.stdout.readline()
            while service.pids[0] == first or not service._workers[0].alive:
                time.sleep(0.1)
            # Without sharding, the pass ends only when both workers have served.
            whole = service.distribute(processing_mode="parallel_epochs")
            data = tf.data.Dataset.range(1).apply(whole)
            while len(list(data)) < 2:
                time.sleep(0.1)
            report = {"default": look()}
            closed = listening_ports()
            with ap.local_service(1, trusted_network=True):
                report["trusted"] = [reached(port) for port in listening_ports() - closed]
    print(json.dumps(report))


def test_another_machine_reaches_the_service_only_if_the_network_is_trusted():
    alone = ["unshare", "--map-root-user", "--net"]
    if not all(map(shutil.which, ["unshare", "nsenter", "ip"])) or subprocess.call(
        [*alone, "ip", "link", "add", "type", "veth"]
    ):
        pytest.skip("network namespaces cannot be made here")
    command = [*alone, sys.executable, "-m", __name__]
    report = json.loads(subprocess.check_output(command, cwd=ROOT, timeout=PATIENCE))
    # The dispatcher, a worker that was started again, and the command's worker.
    assert report["default"] == [0, 0, 0]
    assert report["trusted"] == [len(ADDRESSES)] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="it takes Linux")
@pytest.mark.parametrize("dual", {False, socket.has_dualstack_ipv6()})
def test_no_connection_reaches_a_server_while_it_starts(dual):
    (port,) = free_ports(1)
    family = socket.AF_INET6 if dual else socket.AF_INET
    hosts = ["127.0.0.1", "::1"] if dual else ["127.0.0.1"]
    with contextlib.ExitStack() as stack:

        def make():
            server = socket.create_server(
                ("", port), family=family, reuse_port=True, dualstack_ipv6=dual
            )
            for host in hosts * 20:
                stack.enter_context(socket.create_connection((host, port)))
            return stack.enter_context(server)

        server = loopback.start(make, port)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
        server.settimeout(PATIENCE)
        for host in hosts:
            with socket.create_connection((host, port)):
                server.accept()[0].close()


def test_a_system_that_cannot_keep_it_private_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(OSError, match="pass trusted_network=True"), ap.local_service(1):
        pass
    with pytest.raises(SystemExit):
        main(["worker", "--dispatcher", f"localhost:{free_ports(1)[0]}"])
    assert "pass --trusted-network" in capsys.readouterr().err


def test_trust_is_not_read_from_text():
    with pytest.raises(TypeError, match="True or False"), ap.local_service(1, trusted_network="no"):
        pass


if __name__ == "__main__":
    survey()
