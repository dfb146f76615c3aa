"""Progress of long work, on standard error."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 1.5


@contextmanager
def progress(task: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Announce `task` once it has run for a while. Yields a function that counts steps done.

    A terminal gets a bar that clears itself; a log or a notebook gets one line.
    """
    done = 0
    finished = threading.Event()

    def advance(steps: int) -> None:
        nonlocal done
        done += steps

    def show() -> None:
        if finished.wait(QUIET_SECONDS):
            return
        if not sys.stderr.isatty():
            print(f"{task}...", file=sys.stderr)
            return
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
            bar = bars.add_task(escape(task), total=total)
            while not finished.wait(0.1):
                bars.update(bar, completed=done)

    watcher = threading.Thread(target=show, daemon=True)
    watcher.start()
    try:
        yield advance
    finally:
        finished.set()
        watcher.join()


@contextmanager
def without_pymc_log() -> Iterator[None]:
    """Keep PyMC's own notes off standard error."""
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
