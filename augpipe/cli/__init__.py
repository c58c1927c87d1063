"""The `augpipe` command. Each subcommand is a module with `configure(parser)` and `run(args)`."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from augpipe.cli import check, demo, export, preview, worker
from augpipe.core.version import VERSION


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="augpipe", description="Image augmentation for tf.data.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (preview, check, export, demo, worker):
        name, summary = module.__name__.rpartition(".")[2], (module.__doc__ or "").split("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        command.set_defaults(run=module.run, error_status=1)
        module.configure(command)
    args = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            args.run(args)
    except (ImportError, OSError, ValueError) as error:
        parser.exit(args.error_status, f"augpipe: {error}\n")


def _show_warning(message: Warning | str, *origin: object, **more: object) -> None:
    """Without the line of our source, which tells the command's user nothing."""
    print(f"Warning: {message}", file=sys.stderr)
