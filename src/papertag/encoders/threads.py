"""How many cores torch uses."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def limited_to(threads: int | None) -> Iterator[None]:
    """The number holds for the whole process, so it is put back. None leaves torch's choice."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
