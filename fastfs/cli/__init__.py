"""The `fastfs` command: one file per command, registered in `app`."""

import signal
import sys


def main() -> None:
    # Unwind as on Ctrl-C when a job scheduler ends the run, so that temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        from fastfs.cli.app import app

        app(prog_name="fastfs")
    except KeyboardInterrupt:  # While importing. Later ones are typer's to handle.
        sys.exit(130)
