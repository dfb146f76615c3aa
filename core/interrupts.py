"""Ctrl-C that gets through libraries which would swallow it, or which it would corrupt."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

type Handler = Callable[[int, FrameType | None], object]


@contextmanager
def handling(number: int, handler: Handler) -> Iterator[None]:
    """Handle a signal for a while, if this is the main thread, which alone receives signals."""
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(number) is None
    ):
        yield
        return
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


@contextmanager
def interrupts_noticed(*, deferred: bool = False) -> Iterator[Callable[[], None]]:
    """Make sure that Ctrl-C during a block raises, at its end if not before.

    Python drops an exception in a finaliser or in a callback from C, and a compiler runs many.
    If `deferred`, the block is interrupted only where it calls the function that this yields.

    >>> try:
    ...     with interrupts_noticed(deferred=True):
    ...         signal.raise_signal(signal.SIGINT)
    ...         print("whole")
    ... except KeyboardInterrupt:
    ...     print("interrupted")
    whole
    interrupted
    """
    usual, pressed = signal.getsignal(signal.SIGINT), False
    if not callable(usual):  # Ctrl-C is ignored, or ends the process
        yield lambda: None
        return

    def stop_if_pressed() -> None:
        nonlocal pressed
        if pressed:
            usual(signal.SIGINT, None)
            pressed = False  # the program's own handler chose to go on

    def notice(number: int, frame: FrameType | None) -> None:
        nonlocal pressed
        pressed = True
        if not deferred:
            stop_if_pressed()

    try:
        with handling(signal.SIGINT, notice):
            yield stop_if_pressed
    except Exception:  # a library may have turned the interruption into an error of its own
        stop_if_pressed()
        raise
    stop_if_pressed()
