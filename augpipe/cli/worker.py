"""Run tf.data service workers for augpipe pipelines.

Workers have no authentication, so they serve only this machine unless you pass --trusted-network.
"""

import argparse
import contextlib
import os
import socket
import sys
import time

from augpipe.cli.pipelines import add_imports
from augpipe.tfdata import loopback, service

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--dispatcher", required=True, type=_address, metavar="HOST:PORT", help="service to join"
    )
    parser.add_argument(
        "--processes", type=int, default=1, metavar="N", help="how many workers (default: 1)"
    )
    add_imports(parser)
    parser.add_argument(
        "--host",
        help="the name by which trainers reach this machine "
        "(default: localhost if the dispatcher is there, else the host name)",
    )
    parser.add_argument(
        "--port", type=int, default=0, help="the first of N ports to serve on (default: free ones)"
    )
    parser.add_argument(
        "--trusted-network",
        action="store_true",
        help="serve other machines too; whoever reaches a worker can read data and run code as you",
    )


def run(args: argparse.Namespace) -> None:
    if args.processes < 1:
        raise ValueError(f"--processes must be at least 1, got {args.processes}.")
    if not 0 <= args.port <= 2**16 - args.processes:
        raise ValueError(f"--port must be from 0 to {2**16 - args.processes}, got {args.port}.")
    nearby = args.dispatcher.rpartition(":")[0] in _LOOPBACK
    host = args.host or ("localhost" if nearby else socket.gethostname())
    if not args.trusted_network:
        if not nearby or host not in _LOOPBACK:
            given = f"--host {host}" if nearby else f"--dispatcher {args.dispatcher}"
            raise ValueError(
                f"{given} needs workers that serve the network, and whoever reaches one can read "
                "your data and run code as you. If you trust everyone who can reach this machine, "
                "pass --trusted-network. For one machine, write localhost."
            )
        loopback.require("worker", "--trusted-network")
    # As under `python -m augpipe`, --import finds the modules of the current directory.
    sys.path.append(os.getcwd())
    with (
        contextlib.suppress(KeyboardInterrupt),
        service.workers(
            args.dispatcher, args.processes, args.imports, host, args.port, args.trusted_network
        ) as workers,
    ):
        for worker in workers:
            print(f"worker {worker.process.pid} serves at {host}:{worker.port}", flush=True)
        while all(worker.alive for worker in workers):
            time.sleep(0.5)
        raise OSError("a worker could not be started again.")


def _address(text: str) -> str:
    address = text.removeprefix("grpc://")
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 2**16):
        raise argparse.ArgumentTypeError(f"expected HOST:PORT, got {text!r}")
    return address
