"""Log messages and progress on standard error."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from geocotton.progress import listening


class _Display(logging.Handler):
    """A bar on a terminal; in a pipe, a line for every tenth, such as ``Surveying: 40%``."""

    def __init__(self) -> None:
        super().__init__()
        self.bar: Any = None
        self.last: tuple[str, int] | None = None

    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since the bar redirects it while it runs.
        sys.stderr.write(f"{'Note: ' if record.levelno >= logging.WARNING else ''}{self.format(record)}\n")

    def advance(self, step: str, done: float, total: float) -> None:
        if not sys.stderr.isatty() and self.bar is None:
            if (now := (step, int(10 * done / total))) != self.last:
                sys.stderr.write(f"{step}: {done / total:.0%}\n")
                self.last = now
            return
        if self.bar is None:
            from rich.console import Console
            from rich.progress import Progress

            self.bar = Progress(console=Console(stderr=True), transient=True)
            self.bar.add_task(step)
            self.bar.start()
        self.bar.update(self.bar.task_ids[0], description=step, completed=done, total=total)
        if done >= total:
            self.stop()

    def stop(self) -> None:
        if self.bar is not None:
            self.bar.stop()
            self.bar = None


@contextmanager
def terminal() -> Iterator[None]:
    # A Windows pipe cannot show every script, and a field's name must not stop the command.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    display, log = _Display(), logging.getLogger("geocotton")
    level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(display)
    log.propagate = False
    try:
        with listening(display.advance):
            yield
    finally:
        display.stop()
        log.removeHandler(display)
        log.setLevel(level)
        log.propagate = True
