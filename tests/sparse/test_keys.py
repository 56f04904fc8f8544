from collections import Counter

import numpy as np
import polars as pl
import pytest

from papertag.sparse.keys import KeyTable, chain, count_rows, hash_lists, hash_strings, isin_sorted


def test_the_table_numbers_keys_like_a_dictionary():
    random = np.random.default_rng(0)
    table, expected = KeyTable(), {}
    for size in (0, 1, 700, 3000):
        keys = random.integers(2000, size=size, dtype=np.uint64) * np.uint64(8)
        assert table.find(keys).tolist() == [expected.get(key, -1) for key in keys]
        assert table.add(keys).tolist() == [expected.setdefault(key, len(expected)) for key in keys]
    assert table.keys.tolist() == list(expected)


def test_counts_match_a_counter():
    random = np.random.default_rng(0)
    lists = [random.integers(-1, 9, random.integers(12), np.int32) for _ in range(50)]
    starts = np.cumsum([0, *map(len, lists)])
    counts = count_rows(starts, np.concatenate(lists), 9).to_scipy().toarray()
    assert counts.tolist() == [[Counter(numbers)[n] for n in range(9)] for numbers in lists]


def test_lists_lose_repeats_and_chain_by_paper():
    first = hash_lists([["a", "b", "a"], [], [], ["c"]])
    second = hash_lists([["d"], ["e"], [], []])
    both = chain([first, second])
    assert both.starts.tolist() == [0, 3, 4, 4, 5]
    assert np.array_equal(both.keys, hash_strings(pl.Series(list("abdec"))))
    assert not set(both.keys) & set(hash_strings(pl.Series(list("abdec")), salt=1))


@pytest.mark.parametrize("ascending", [[], [5], [2, 5, 5, 2**64 - 2]])
def test_isin_sorted_equals_isin(ascending):
    wanted = np.array([2**64 - 1, 0, 5, 3, 2**64 - 2, 2], np.uint64)
    ascending = np.array(ascending, np.uint64)
    assert isin_sorted(wanted, ascending).tolist() == np.isin(wanted, ascending).tolist()
