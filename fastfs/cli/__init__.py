"""The `fastfs` command: one file per command, registered in `app`."""

import sys

from fastfs.cli.process import stopping_on_signals, supervise


def main() -> None:
    with stopping_on_signals():
        supervise(sys.argv[1:])
        from fastfs.cli.app import app

        app(prog_name="fastfs")
