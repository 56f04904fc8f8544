"""Words and ids hashed to 64-bit keys, lists of keys, and a hash table that numbers them.

Keys are stored in models, so the hash functions here are part of the model format.
"""

from collections.abc import Iterable, Sequence, Sized
from typing import NamedTuple

import numpy as np
import polars as pl

from papertag.sparse.compilation import inlined, kernel, prefetch, scramble
from papertag.sparse.rows import Rows, RowsBuilder, gather, starts_of
from papertag.sparse.selection import dense_row

FNV_START = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)

# The columns of a `KeyTable`'s slots. A slot holds its key's number plus 1, and 0 while it is free.
_KEY, _NUMBER = 0, 1
_PREFETCH_DISTANCE = 12  # keys


class KeyLists(NamedTuple):
    """A ragged array of keys, such as words by text. List i is `keys[starts[i]:starts[i + 1]]`."""

    starts: np.ndarray  # int64, shape (lists + 1,)
    keys: np.ndarray  # uint64

    @classmethod
    def empty(cls, count: int) -> "KeyLists":
        """`count` lists with no keys."""
        return cls(np.zeros(count + 1, np.int64), np.empty(0, np.uint64))

    @property
    def lengths(self) -> np.ndarray:
        """The number of keys in each list."""
        return self.starts[1:] - self.starts[:-1]

    @property
    def rows(self) -> np.ndarray:
        """The list of each key."""
        return np.arange(len(self.starts) - 1).repeat(self.lengths)

    def take(self, chosen: np.ndarray) -> "KeyLists":
        """The lists numbered in `chosen`, in that order."""
        starts, entries = gather(self.starts, chosen)
        return KeyLists(starts, self.keys.take(entries))

    def where(self, keep: np.ndarray) -> "KeyLists":
        """Every list, with only the keys marked in the boolean array `keep`."""
        kept = keep.nonzero()[0]
        return KeyLists(kept.searchsorted(self.starts), self.keys.take(kept))

    def merged(self, count: int) -> "KeyLists":
        """Every `count` consecutive lists joined into one."""
        return KeyLists(self.starts[::count].copy(), self.keys)

    def remaining(self) -> np.ndarray:
        """For each key, the number of keys from it to the end of its list. The last has 1."""
        return self.starts[1:].repeat(self.lengths) - np.arange(len(self.keys))


def stack(parts: Sequence[KeyLists]) -> KeyLists:
    """The lists of the first part, then those of the second, and so on."""
    lengths = np.concatenate([part.lengths for part in parts])
    return KeyLists(starts_of(lengths), np.concatenate([part.keys for part in parts]))


def chain(parts: Sequence[KeyLists]) -> KeyLists:
    """Join parts that have equally many lists: list i has the keys of each part's list i."""
    if len(parts) == 1:
        return parts[0]
    starts = np.sum([part.starts for part in parts], axis=0)
    keys = np.empty(starts[-1], np.uint64)
    next_free = starts[:-1].copy()
    for part in parts:
        lengths = np.diff(part.starts)
        shifts = np.repeat(next_free - part.starts[:-1], lengths)
        keys[shifts + np.arange(len(part.keys))] = part.keys
        next_free += lengths
    return KeyLists(starts, keys)


@inlined
def hash_step(state: np.uint64, unit: int) -> np.uint64:
    """Take one more byte or character into an FNV-1a hash."""
    return (state ^ np.uint64(unit)) * _FNV_PRIME


@inlined
def pair_key(first: np.uint64, second: int) -> np.uint64:
    """The key of an ordered pair of keys."""
    mixed = first * np.uint64(0x9E3779B97F4A7C15) + np.uint64(second)
    mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed ^ (mixed >> np.uint64(32))


def pair_keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A key for each ordered pair `(first[i], second[i])`."""
    if first.shape != second.shape:
        raise ValueError("the keys do not pair up")
    keys = np.empty(len(first), np.uint64)
    _pair_keys(np.ascontiguousarray(first), np.ascontiguousarray(second, np.uint64), keys)
    return keys


def keys_with_next(keys: np.ndarray) -> np.ndarray:
    """The key of each key's pair with the next. The last is paired with the first."""
    return pair_keys(keys, np.concatenate([keys[1:], keys[:1]]))


def utf8(texts: Sequence[str] | pl.Series) -> tuple[np.ndarray, np.ndarray]:
    """The texts as a ragged array of UTF-8: their starts, and their bytes. A null is empty."""
    if isinstance(texts, pl.Series):
        texts = texts.fill_null("")
        data = texts.str.join("").cast(pl.Binary).item()
        return starts_of(texts.str.len_bytes().to_numpy()), np.frombuffer(data, np.uint8)
    encoded = list(map(str.encode, texts))
    return _starts_of_lists(encoded), np.frombuffer(b"".join(encoded), np.uint8)


def hash_strings(strings: Sequence[str] | pl.Series, salt: int = 0) -> np.ndarray:
    """A key for each string. Another `salt` gives unrelated keys."""
    return hash_utf8(*utf8(strings), salt)


def hash_utf8(starts: np.ndarray, data: np.ndarray, salt: int = 0) -> np.ndarray:
    """`hash_strings`, for strings as `utf8` gives them."""
    keys = np.empty(len(starts) - 1, np.uint64)
    _hash_spans(starts, data, salt, keys)
    return keys


def hash_lists(lists: Iterable[Iterable[str]], salt: int = 0) -> KeyLists:
    """The keys of each list's distinct strings, in the order in which they first occur."""
    distinct = list(map(dict.fromkeys, lists))
    flat = [string for strings in distinct for string in strings]
    return KeyLists(_starts_of_lists(distinct), hash_strings(flat, salt))


def isin_sorted(keys: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    """`np.isin(keys, ascending)`, for a sorted second array."""
    if len(ascending) == 0:
        return np.zeros(keys.shape, bool)
    return ascending.take(ascending.searchsorted(keys), mode="clip") == keys


def _starts_of_lists(lists: Sequence[Sized]) -> np.ndarray:
    return starts_of(np.fromiter(map(len, lists), np.int64, len(lists)))


class KeyTable:
    """A hash table that numbers keys from 0, in the order in which they were first added.

    It uses open addressing with linear probing, and is never more than half full.
    """

    def __init__(self, keys: np.ndarray | None = None) -> None:
        self._size = 0
        self.slots = np.zeros((16, 2), np.uint64)
        if keys is not None:
            self._reserve(len(keys))
            self.add(keys)

    def __len__(self) -> int:
        return self._size

    @property
    def keys(self) -> np.ndarray:
        """The keys in the order of their numbers."""
        taken = self.slots[self.slots[:, _NUMBER] > 0]
        keys = np.empty(self._size, np.uint64)
        keys[taken[:, _NUMBER] - np.uint64(1)] = taken[:, _KEY]
        return keys

    def add(self, keys: np.ndarray) -> np.ndarray:
        """The number of each key. New keys get the next free numbers."""
        numbers = np.empty(len(keys), np.int32)
        done = 0
        while done < len(keys):
            self._reserve(self._size + 1)
            read, self._size = _add_keys(self.slots, self._size, keys[done:], numbers[done:])
            done += read
        return numbers

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The number of each key, or -1 for an unknown one. Several threads may call this."""
        numbers = np.empty(len(keys), np.int32)
        _find_keys(self.slots, keys, numbers)
        return numbers

    def counts(self, lists: KeyLists) -> Rows:
        """How often each key of the table occurs in each list, of shape (lists, keys)."""
        return count_rows(lists.starts, self.find(lists.keys), len(self))

    def _reserve(self, size: int) -> None:
        if 2 * size > len(self.slots):
            keys = self.keys
            self.slots = np.zeros((2 << size.bit_length(), 2), np.uint64)
            _add_keys(self.slots, 0, keys, np.empty(len(keys), np.int32))


class KeyCounter:
    """Builds a count matrix of shape (lists, keys) batch by batch, and then drops rare keys."""

    def __init__(self, only: np.ndarray | None = None) -> None:
        """With `only`, all other keys are ignored."""
        self._table = KeyTable(only)
        self._counts = RowsBuilder()
        self._numbers_of = self._table.add if only is None else self._table.find

    def add(self, lists: KeyLists) -> None:
        numbers = self._numbers_of(lists.keys)
        self._counts.add(count_rows(lists.starts, numbers, len(self._table)))

    def finish(self, min_lists: int) -> tuple[np.ndarray, Rows]:
        """The keys that occur in `min_lists` lists or more, and the counts, a column for each."""
        counts = self._counts.rows()
        is_kept = counts.column_counts() >= min_lists
        if is_kept.all():
            return self._table.keys, counts
        new_columns = (np.cumsum(is_kept) - 1).astype(np.uint32)
        width = int(is_kept.sum())

        def without_rare_keys(part: Rows) -> Rows:
            part = part.where(is_kept.take(part.columns))
            return part._replace(columns=new_columns.take(part.columns), width=width)

        return self._table.keys[is_kept], counts.map_rows(without_rare_keys)


def count_rows(starts: np.ndarray, numbers: np.ndarray, width: int) -> Rows:
    """How often each number below `width` occurs in each list of a ragged array.

    The result has shape (lists, width). The number -1 is skipped.
    """
    counts = Rows.unfilled(len(starts) - 1, width, len(numbers) + 1)  # it writes one place ahead
    _count_numbers(starts, numbers, dense_row.of(width).zero_counts, counts)
    return counts.trimmed()


@kernel
def _pair_keys(first: np.ndarray, second: np.ndarray, keys: np.ndarray) -> None:
    for position in range(len(keys)):
        keys[position] = pair_key(first[position], second[position])


@kernel
def _hash_spans(starts: np.ndarray, data: np.ndarray, salt: int, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        state = FNV_START + scramble(np.uint64(salt))
        for position in range(starts[row], starts[row + 1]):
            state = hash_step(state, data[position])
        keys[row] = scramble(state)


@inlined
def _slot_of(slots: np.ndarray, key: np.uint64) -> np.uint64:
    """The slot that holds `key`, or else the free one where it belongs."""
    mask = np.uint64(len(slots) - 1)
    slot = key & mask
    while slots[slot, _KEY] != key and slots[slot, _NUMBER] != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@inlined
def number_of(slots: np.ndarray, key: np.uint64) -> np.int64:
    """`KeyTable.find` for kernels, which are given the table's `slots`."""
    return np.int64(slots[_slot_of(slots, key), _NUMBER]) - 1


@kernel
def _add_keys(
    slots: np.ndarray, size: int, keys: np.ndarray, numbers: np.ndarray
) -> tuple[int, int]:
    """Add keys until the table is half full. Returns how many were read, and the new size."""
    for position in range(len(keys)):
        slot = _slot_of(slots, keys[position])
        if slots[slot, _NUMBER] == 0:
            if 2 * size >= len(slots):
                return position, size
            size += 1
            slots[slot, _KEY], slots[slot, _NUMBER] = keys[position], size
        numbers[position] = np.int64(slots[slot, _NUMBER]) - 1
    return len(keys), size


@kernel
def _find_keys(slots: np.ndarray, keys: np.ndarray, numbers: np.ndarray) -> None:
    for position in range(len(keys)):
        soon = keys[min(position + _PREFETCH_DISTANCE, len(keys) - 1)]
        prefetch(slots, 2 * np.int64(soon & np.uint64(len(slots) - 1)))
        numbers[position] = number_of(slots, keys[position])


@kernel
def _count_numbers(
    starts: np.ndarray, numbers: np.ndarray, tally: np.ndarray, counts: Rows
) -> None:
    """`tally` is working space with a place for each column. It is all zeros between rows."""
    filled = np.uint64(0)
    for row in range(len(starts) - 1):
        first = filled
        for position in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            if numbers[position] >= 0:
                number = np.uint32(numbers[position])
                counts.columns[filled] = number
                filled += np.uint64(tally[number] == 0)  # a repeat is overwritten
                tally[number] += 1
        for entry in range(first, filled):
            counts.values[entry] = tally[counts.columns[entry]]
            tally[counts.columns[entry]] = 0
        counts.starts[row + 1] = filled
