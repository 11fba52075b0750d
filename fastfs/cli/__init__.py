"""The `fastfs` command: one file per command, registered in `app`."""

import atexit
import gc
import sys

from fastfs.cli.process import stopping_on_signals, supervise


def main() -> None:
    # The libraries' objects live until the end. Searching them for garbage, as they are imported
    # and again at exit, would take a fifth of a short run. Collecting starts once the data is open.
    gc.set_threshold(50_000)
    gc.disable()
    atexit.register(gc.freeze)
    with stopping_on_signals():
        supervise(sys.argv[1:])
        from fastfs.cli.app import app

        app(prog_name="fastfs")
