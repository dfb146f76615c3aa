"""Long work split into tasks, run here or on any `concurrent.futures.Executor`."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from veribayes.errors import InputError
from veribayes.progress import progress

_blas_is_free = threading.Lock()


def map_tasks[T, R](
    function: Callable[[T], R], tasks: Iterable[T], executor: Executor | None, description: str
) -> list[R]:
    """The result of `function` for each task, in order, with progress shown as `description`.

    Processes and clusters need a picklable function and tasks. Give each task its own seed
    (`Generator.spawn`), so that the results do not depend on the executor. The first error is
    raised and the tasks still waiting are cancelled.

    >>> map_tasks(abs, [-1, 2], None, "Taking sizes")
    [1, 2]
    """
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            "executor must be a concurrent.futures.Executor, such as ProcessPoolExecutor() or a "
            f"Dask client's get_executor(), not a {type(executor).__name__}."
        )
    tasks = list(tasks)
    futures = [] if executor is None else [executor.submit(function, task) for task in tasks]
    outcomes = map(function, tasks) if executor is None else (f.result() for f in futures)
    results = []
    try:
        with progress(description, len(tasks)) as advance:
            for result in outcomes:
                results.append(result)
                advance(1)
    finally:
        for future in futures[len(results) :]:
            future.cancel()
    return results


def on_threads[T, R](function: Callable[[T], R], blocks: Sequence[T]) -> Iterator[R]:
    """`map` on every core, for array work, during which NumPy lets go of Python's lock."""
    if len(blocks) < 2:
        yield from map(function, blocks)
        return
    with one_blas_thread(), ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        yield from threads.map(function, blocks)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For work on our own threads. BLAS' would compete with them, and spin after each product."""
    if not _blas_is_free.acquire(blocking=False):  # whoever holds it has set the limit
        yield
        return
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        _blas_is_free.release()


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own)

    return ThreadpoolController()
