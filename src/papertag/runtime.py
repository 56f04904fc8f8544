"""Threads: the pool that runs kernels, the limit on torch's threads, and OpenMP.

LightGBM and faiss need the OpenMP library. On macOS each brings another copy of it than torch does,
and a process crashes when the copy that was loaded later starts its threads
(https://github.com/pytorch/pytorch/issues/191933). So wherever torch is installed there, it is
loaded first and keeps its threads, and the other two run on one.
"""

import os
import re
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Literal, TypeVar

from papertag.errors import PapertagError, checked_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """`threads`, or by default the number of cores that this process may use."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)  # Linux only; honours SLURM's share
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    return checked_count(threads, "threads")


def thread_map(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int = 1
) -> Iterator[Result]:
    """Like `map`, on threads, with the results in order.

    `items` is read only `ahead` items a thread beyond the results, so a stream takes little memory.
    """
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


@dataclass
class _TorchLimit:
    """What the open `limit_torch` blocks of this process have asked for."""

    open_blocks: int = 0
    threads: int | None = None
    threads_before: int | None = None  # None until torch has been changed


_limit = _TorchLimit()
_lock = threading.Lock()


@contextmanager
def limit_torch(threads: int | None) -> Iterator[None]:
    """Run networks on `threads` threads inside this block. None leaves torch's own choice.

    torch may be imported before the block, inside it or never. Its setting holds for the whole
    process, so where blocks nest or overlap the first decides, and the last restores the setting.
    """
    thread_count(threads)
    with _lock:
        if not _limit.open_blocks:
            _limit.threads = threads
        _limit.open_blocks += 1
    try:
        apply_torch_limit()
        yield
    finally:
        with _lock:
            _limit.open_blocks -= 1
            if not _limit.open_blocks:
                if _limit.threads_before is not None:
                    sys.modules["torch"].set_num_threads(_limit.threads_before)
                _limit.threads = _limit.threads_before = None


def apply_torch_limit() -> None:
    """Apply `limit_torch` to this thread before it runs a network. OpenMP limits each apart."""
    torch = sys.modules.get("torch")
    with _lock:
        # Another thread may be in the middle of importing torch.
        if _limit.threads is None or torch is None or not hasattr(torch, "set_num_threads"):
            return
        current = torch.get_num_threads()
        if _limit.threads_before is None:
            _limit.threads_before = current
        if current != _limit.threads:
            torch.set_num_threads(_limit.threads)


_OPENMP_LIBRARY = re.compile(r"libgomp|libomp|vcomp", re.IGNORECASE)
_INSTALL_ADVICE = {
    "darwin": "Install it with: brew install libomp",
    "win32": "Install it with: winget install Microsoft.VCRedist.2015+.x64",
    "linux": "Install it with: apt-get install libgomp1 (Debian, Ubuntu), "
    "dnf install libgomp (Fedora, Red Hat) or apk add libgomp (Alpine)",
}


def import_with_openmp(package: Literal["lightgbm", "faiss"]) -> Any:
    """Import a package that needs OpenMP. If that is missing, the error says how to install it."""
    if _conflicts_with_torch():
        # Without this, the second copy ends the process as it starts. scikit-learn sets it too.
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")
        import_module("torch")
    try:
        module = import_module(package)
    except (OSError, ImportError) as error:
        # Windows does not say which of a library's dependencies it could not find.
        is_windows_library = sys.platform == "win32" and ".dll" in str(error).lower()
        if not (_OPENMP_LIBRARY.search(str(error)) or is_windows_library):
            raise
        advice = _INSTALL_ADVICE.get(sys.platform, _INSTALL_ADVICE["linux"])
        cause = f"{package} needs the OpenMP library, which this computer lacks"
        raise PapertagError(f"{cause}. {advice}") from error
    if package == "faiss" and _conflicts_with_torch():
        module.omp_set_num_threads(1)
    return module


def safe_threads(threads: int) -> int:
    """How many of `threads` LightGBM or faiss may use."""
    return 1 if _conflicts_with_torch() else threads


def _conflicts_with_torch() -> bool:
    return sys.platform == "darwin" and find_spec("torch") is not None
