from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.typing import NDArray
from typing_extensions import TypeAliasType

from papertag.sparse.rows import Rows
from papertag.storage import model_file
from papertag.storage.state import GIVEN, Below, DamagedStateError, Floats, Offsets, Stored, require

Positions = NDArray[np.int32]


@dataclass(frozen=True)
class Source(Stored):
    owner: Annotated[str | int | None, GIVEN]
    prior: Annotated[Floats, "labels"]


@dataclass(frozen=True)
class Everything(Stored):
    """A field of every kind. The first ones point into axes that only later ones have."""

    best_label: Annotated[Positions, "terms", Below("labels", lowest=-1)]
    some_lists: Annotated[Positions, "some lists", Below("lists")]
    starts: Annotated[NDArray[np.int64], Offsets("lists", "entries")]
    entries: Annotated[Floats, "entries"]
    label_count: Annotated[int, "labels"]
    vectors: Annotated[Floats, "labels", "dimensions"]
    votes: Annotated[Rows, "terms", "labels"]
    words: Annotated[list[str], "terms"]
    shares: tuple[float, ...]
    source: Source
    sources: list[Source]
    labels_by_kind: dict[str, Annotated[Positions, "labels", Below("terms")]]
    gains: dict[str, dict[str, float]]
    bias: Annotated[Floats | None, "labels"]
    spare: Source | None
    name: str
    is_ready: bool
    weight: float

    def check(self, sizes):
        require(self.weight <= sizes["labels"], "the weight is too large")


def floats(*values):
    return np.array(values, np.float32)


def positions(*values):
    return np.array(values, np.int32)


EXAMPLE = Everything(
    best_label=positions(1, -1, 0),
    some_lists=positions(1),
    starts=np.array([0, 1, 3]),
    entries=floats(1, 2, 3),
    label_count=2,
    vectors=floats([1, 2, 3, 4], [5, 6, 7, 8]),
    votes=Rows.of(sp.csr_array(floats([1, 0], [0, 0], [2, 3]))),
    words=["moss", "on", "roofs"],
    shares=(0.25, 0.75),
    source=Source("me", floats(1, 2)),
    sources=[Source("me", floats(3, 4))],
    labels_by_kind={"venue": positions(2, 0)},
    gains={"venue": {"P@1": 0.5}},
    bias=None,
    spare=None,
    name="example",
    is_ready=True,
    weight=1.5,
)


def load(sizes=None, **changes):
    state = EXAMPLE.to_state() | changes
    return Everything.from_state(state, {} if sizes is None else sizes, owner="you")


def test_every_kind_of_field_comes_back_from_a_file(tmp_path):
    saved = replace(EXAMPLE, bias=floats(0, 1), spare=EXAMPLE.source)
    model_file.write_state(tmp_path / "file", saved.to_state())
    loaded = Everything.from_state(model_file.read_state(tmp_path / "file"), {}, owner="me")
    np.testing.assert_equal(loaded.to_state(), saved.to_state())
    assert loaded.shares == (0.25, 0.75)
    assert (type(loaded.votes), type(loaded.sources[0])) == (Rows, Source)


def test_a_given_field_is_not_stored_and_reaches_nested_objects():
    assert list(EXAMPLE.source.to_state()) == ["prior"]
    loaded = load()
    assert loaded.source.owner == loaded.sources[0].owner == "you"
    assert loaded.bias is None and loaded.spare is None


def test_sizes_are_recorded_and_known_ones_are_binding():
    sizes = {}
    load(sizes)
    expected = {"terms": 3, "labels": 2, "dimensions": 4, "lists": 2, "entries": 3, "some lists": 1}
    assert sizes == expected
    with pytest.raises(DamagedStateError, match="vectors has other dimensions"):
        load({"dimensions": 5})


def test_arrays_are_made_fit_for_kernels():
    vectors = np.asfortranarray(EXAMPLE.vectors)
    vectors.flags.writeable = False
    flags = load(vectors=vectors).vectors.flags
    assert flags.c_contiguous and flags.writeable


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("entries", [1.0, 2.0, 3.0], "entries has the wrong type"),
        ("entries", np.ones(3), "entries has the wrong type"),
        ("entries", None, "entries has the wrong type"),
        ("entries", floats([1, 2, 3]), "entries has the wrong shape"),
        ("entries", floats(1, np.nan, 3), "entries is not finite"),
        ("entries", floats(1, 2), "starts is out of order"),
        ("vectors", floats(1, 2), "vectors has the wrong shape"),
        ("vectors", floats([1]), "vectors has other labels"),
        ("bias", floats(1), "bias has other labels"),
        ("best_label", positions(2, 0, 0), "best_label is out of range"),
        ("best_label", positions(-2, 0, 0), "best_label is out of range"),
        ("some_lists", positions(2), "some_lists is out of range"),
        ("some_lists", positions(-1), "some_lists is out of range"),
        ("starts", np.array([1, 1, 3]), "starts is out of order"),
        ("starts", np.array([0, 4, 3]), "starts is out of order"),
        ("label_count", 3, "vectors has other labels"),
        ("label_count", -1, "label_count is not a count"),
        ("label_count", 2**31, "label_count is not a count"),
        ("label_count", True, "label_count is not a count"),
        ("votes", EXAMPLE.votes.to_state() | {"width": 1}, "columns is out of range"),
        ("votes", EXAMPLE.votes.to_state() | {"width": 3}, "votes has other labels"),
        ("words", "abc", "words is not a list"),
        ("words", ["a", "b"], "words has other terms"),
        ("words", ["a", "b", 3], "words has the wrong type"),
        ("shares", [0.5, "half"], "shares is not finite"),
        ("source", {"prior": floats(1)}, "prior has other labels"),
        ("sources", [{"prior": floats(1)}], "prior has other labels"),
        ("labels_by_kind", [], "labels_by_kind is not a dictionary"),
        ("labels_by_kind", {"venue": positions(0)}, "labels_by_kind has other labels"),
        ("labels_by_kind", {"venue": positions(0, 3)}, "labels_by_kind is out of range"),
        ("gains", {"venue": {"P@1": None}}, "gains is not finite"),
        ("name", 1, "name has the wrong type"),
        ("is_ready", 1, "is_ready has the wrong type"),
        ("weight", float("inf"), "weight is not finite"),
        ("weight", 3, "the weight is too large"),
    ],
)
def test_damage_is_refused(name, value, message):
    with pytest.raises(DamagedStateError, match=message):
        load(**{name: value})


def test_an_empty_array_of_positions_is_in_range():
    assert load(some_lists=positions()).some_lists.size == 0


def test_padding_reaches_everything_on_the_axis_and_nothing_else():
    padded = EXAMPLE.pad("labels", 3)
    assert padded.label_count == 3
    assert padded.vectors.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8], [0, 0, 0, 0]]
    assert padded.votes.to_scipy().toarray().tolist() == [[1, 0, 0], [0, 0, 0], [2, 3, 0]]
    assert (padded.source.prior.tolist(), padded.source.owner) == ([1, 2, 0], "me")
    assert padded.sources[0].prior.tolist() == [3, 4, 0]
    assert padded.labels_by_kind["venue"].tolist() == [2, 0, 0]
    assert padded.bias is None and padded.best_label is EXAMPLE.best_label
    assert Everything.from_state(padded.to_state(), {"labels": 3}, owner="me").label_count == 3
    assert EXAMPLE.vectors.shape == (2, 4)


def test_padding_gives_offsets_empty_lists():
    assert EXAMPLE.pad("lists", 4).starts.tolist() == [0, 1, 3, 3, 3]


def test_a_list_on_the_axis_cannot_be_padded():
    with pytest.raises(TypeError, match="words is no array"):
        EXAMPLE.pad("terms", 4)


def test_a_tuple_of_mixed_types_is_not_misread():
    @dataclass(frozen=True)
    class Mixed(Stored):
        pair: tuple[str, int]

    with pytest.raises(TypeError, match="one type"):
        Mixed.from_state({"pair": ["a", 1]}, {})


def test_an_array_may_be_declared_through_a_type_alias():
    """`NDArray` is one from NumPy 2.5 on, which needs Python 3.12."""
    scalar = TypeVar("scalar")
    alias = TypeAliasType("alias", np.ndarray[Any, np.dtype[scalar]], type_params=(scalar,))

    @dataclass(frozen=True)
    class Weights(Stored):
        values: Annotated[alias[np.float32] | None, "labels"]

    sizes = {}
    assert Weights.from_state({"values": floats(1, 2)}, sizes).values.tolist() == [1, 2]
    assert sizes == {"labels": 2}
    with pytest.raises(DamagedStateError, match="wrong type"):
        Weights.from_state({"values": positions(1, 2)}, {})
