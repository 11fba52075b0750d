"""The `fastfs` command: one file per command, registered in `app`."""

import sys


def main() -> None:
    try:
        from fastfs.cli.app import app

        app(prog_name="fastfs")
    except KeyboardInterrupt:  # While importing. Later ones are typer's to handle.
        sys.exit(130)
