"""Signs of life while a file's structure is read. Only the command line's watchdog listens."""

from contextlib import AbstractContextManager, nullcontext


class Listener:
    def watching(self, origin: str) -> AbstractContextManager[None]:
        """Mark code that reads a file's structure and names, and not its matrix."""
        return nullcontext()

    def expect_values(self, count: int) -> None:
        """Allow the time and the memory that so many names or annotations rightly take."""


listener = Listener()
