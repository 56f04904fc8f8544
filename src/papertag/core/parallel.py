"""Work spread over threads. The compiled kernels release the GIL, so nothing forks."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from papertag.core.errors import PapertagError

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """`threads`, or by default the number of cores that this process may use."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)  # Linux only; honours SLURM's share
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if threads < 1:
        raise PapertagError(f"threads must be 1 or more, not {threads}")
    return threads


def thread_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 1
) -> Iterator[Result]:
    """Like `map`, on threads. At most `ahead` items a thread wait, so streams stay small."""
    if threads == 1:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads * ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
