"""Starting a tf.data server that only this machine can reach.

TensorFlow's servers listen on every interface, whatever their address says. Linux lets us tie their
sockets to the loopback interface afterwards. Until then, a socket of ours on the same port takes
every connection and answers none, so there is no moment at which the server is open.
"""

import contextlib
import ctypes
import os
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol, TypeVar

_SO_ATTACH_REUSEPORT_CBPF = 51
_RETURN_ZERO = struct.pack("HBBI", 0x06, 0, 0, 0)
"""A BPF program. Of the sockets that share a port, it picks the one that listened first."""


class Stoppable(Protocol):
    def stop(self) -> None: ...


Server = TypeVar("Server", bound=Stoppable)


def require(caller: str, option: str) -> None:
    """Raise, before anything is started, on a system where `start` cannot work."""
    try:
        if sys.platform != "linux":
            raise OSError(f"this is {sys.platform}")
        with _shielded(0) as shields:
            _tie(shields[0])
            os.listdir("/proc/self/fd")
    except OSError as error:
        raise OSError(
            f"{caller}: keeping the service off the network takes Linux 5.7 or later ({error}). "
            "Whoever reaches its ports can read your data and run code as you. If you trust "
            f"everyone who can reach this machine, pass {option}."
        ) from None


def start(make_server: Callable[[], Server], port: int) -> Server:
    """Call `make_server`, which listens on `port`, and keep that port off the network."""
    with _shielded(port) as shields:
        server = make_server()
        try:
            ours = {shield.fileno() for shield in shields}
            if not [_tie(listener) for listener in _listeners(port, ours)]:
                raise OSError(f"the server's socket on port {port} was not found.")
        except BaseException:
            server.stop()
            raise
    return server


def _tie(listener: socket.socket) -> socket.socket:
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
    return listener


@contextlib.contextmanager
def _shielded(port: int) -> Iterator[list[socket.socket]]:
    """Sockets that get all connections to `port`, whichever family the server listens with."""
    families = [socket.AF_INET] + [socket.AF_INET6] * socket.has_dualstack_ipv6()
    code = ctypes.create_string_buffer(_RETURN_ZERO)
    program = struct.pack("HP", 1, ctypes.addressof(code))
    with contextlib.ExitStack() as stack:
        shields = []
        for family in families:
            both = family == socket.AF_INET6
            shield = socket.create_server(
                ("", port), family=family, reuse_port=True, dualstack_ipv6=both
            )
            shields.append(stack.enter_context(shield))
            # Closing alone would leave it listening in a child that was forked meanwhile.
            stack.callback(shield.shutdown, socket.SHUT_RDWR)
            shield.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_REUSEPORT_CBPF, program)
        yield shields


def _listeners(port: int, skip: set[int]) -> Iterator[socket.socket]:
    """This process's sockets that listen on `port`."""
    for link in list(Path("/proc/self/fd").iterdir()):
        if int(link.name) in skip or not link.is_socket():
            continue
        try:
            # With SOCK_NONBLOCK, Python leaves the mode of the socket as its owner set it.
            copy = socket.fromfd(
                int(link.name), socket.AF_INET, socket.SOCK_STREAM | socket.SOCK_NONBLOCK
            )
        except OSError:  # Another thread has closed it.
            continue
        with copy:
            family = copy.getsockopt(socket.SOL_SOCKET, socket.SO_DOMAIN)
            if (
                family in (socket.AF_INET, socket.AF_INET6)
                and copy.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
                and copy.getsockname()[1] == port
            ):
                yield copy
