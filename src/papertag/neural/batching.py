"""Batches of sequences of about the same length, so that little work goes into padding."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch

from papertag.neural.devices import device, tensor

Example = TypeVar("Example")

_BATCHES_SORTED_TOGETHER = 16
_CPU_TOKENS = 8192
_CUDA_TOKENS = 65_536  # a GPU would wait for Python between smaller batches


def shuffled(lengths: np.ndarray, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """One epoch of training: batches of `size` example numbers, in random order.

    The examples are shuffled, and then sorted by length within pools of a few batches.
    """
    order = random.permutation(len(lengths))
    pools = np.arange(len(order)) // (size * _BATCHES_SORTED_TOGETHER)
    order = order[np.lexsort((lengths[order], pools))]
    batches = np.split(order, range(size, len(order), size))
    return [batches[number] for number in random.permutation(len(batches))]


def by_length(lengths: np.ndarray, tokens: int | None = None) -> Iterator[np.ndarray]:
    """All the example numbers, longest first, in batches that pad to about `tokens` tokens."""
    if not tokens:
        tokens = _CUDA_TOKENS if device().type == "cuda" else _CPU_TOKENS
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        longest = max(int(lengths[order[start]]), 1)
        end = start + max(1, tokens // longest)
        yield order[start:end]
        start = end


def take(examples: Sequence[Example], batch: np.ndarray) -> list[Example]:
    """The examples whose numbers are in `batch`, in that order."""
    return [examples[number] for number in batch]


def padded(sequences: Sequence, fill: int = 0) -> tuple[torch.Tensor, torch.Tensor]:
    """Sequences of integers as a (sequences, longest) tensor, and the mask of its real entries."""
    lengths = np.fromiter(map(len, sequences), np.int64)
    mask = np.arange(lengths.max()) < lengths[:, None]
    values = np.full(mask.shape, fill, np.int64)
    values[mask] = np.concatenate(sequences)
    return tensor(values), tensor(mask)
