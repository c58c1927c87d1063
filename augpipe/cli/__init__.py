"""The `augpipe` command. Each subcommand is a module with `configure(parser)` and `run(args)`."""

import argparse
from collections.abc import Sequence

from augpipe.cli import demo, preview, worker
from augpipe.core.version import VERSION


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="augpipe", description="Image augmentation for tf.data.")
    parser.add_argument("--version", action="version", version=VERSION)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (demo, preview, worker):
        name, summary = module.__name__.rpartition(".")[2], (module.__doc__ or "").split("\n")[0]
        command = commands.add_parser(name, help=summary, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    try:
        args.run(args)
    except (OSError, ValueError) as error:
        parser.exit(1, f"augpipe: {error}\n")
