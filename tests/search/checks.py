import pytest


def ids(hits):
    return [hit.id for hit in hits]


def scores(hits):
    return {hit.id: hit.score for hit in hits}


def assert_alike(results, others):
    """The same hits, with scores that differ only by rounding."""
    assert any(results)
    for hits, other in zip(results, others, strict=True):
        assert scores(hits) == pytest.approx(scores(other), abs=2e-3)
