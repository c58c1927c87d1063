"""Starting Python processes from tests, and making sure that they end."""

import contextlib
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import Future
from pathlib import Path

ROOT = Path(__file__).parents[2]
PATIENCE = 150
"""Seconds. Long enough for a busy machine: only a hang gets there."""


@contextlib.contextmanager
def python(*arguments, env=None, stderr=None):
    """A process in the repository's root, whose standard output can be read as text."""
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
    ) as process:
        watchdog = threading.Timer(PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


def in_time(function):
    """The result of a call that would block for ever if it went wrong."""
    result = Future()

    def run():
        try:
            result.set_result(function())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result.result(PATIENCE)


def free_ports(count):
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.socket()) for _ in range(count)]
        for probe in probes:
            probe.bind(("localhost", 0))
        return [probe.getsockname()[1] for probe in probes]
