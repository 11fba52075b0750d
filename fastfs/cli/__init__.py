"""The `fastfs` command: one file per command, registered in `app`."""

import atexit
import gc
import io
import sys

from fastfs.cli.process import stopping_on_signals, supervise


def main() -> None:
    # The libraries' objects live until the end. Searching them for garbage, as they are imported
    # and again at exit, would take a fifth of a short run. Collecting starts once the data is open.
    gc.set_threshold(50_000)
    gc.disable()
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        # Windows would write a redirection in its code page, which lacks most of Unicode.
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    with stopping_on_signals():
        supervise(sys.argv[1:])
        from fastfs.cli.app import app

        # On Windows, Click would take the ~ and * of a formula for a home folder and a wildcard.
        app(prog_name="fastfs", windows_expand_args=False)
