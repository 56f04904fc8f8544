"""Matching the labels written on papers to a vocabulary."""

import re
import unicodedata
from collections import Counter, defaultdict
from functools import cached_property

import numpy as np
import polars as pl
import scipy.sparse as sp

from papertag.core.errors import PapertagError, some
from papertag.core.vocabulary import NAMES, Vocabulary, frame_of, positions_of

_WEB_ADDRESS = re.compile(r"(?i)https?://(.+?)/?")


def bare(label: str) -> str:
    """A label without surrounding spaces, or the angle brackets of `<uri>`."""
    label = label.strip()
    return label[1:-1] if label.startswith("<") and label.endswith(">") else label


class LabelResolver:
    """Finds labels given as ids, URIs, or names and synonyms in any letter case."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.unknown: Counter[str] = Counter()

    def find(self, written: str) -> int | None:
        """The label's position, or None. What could mean several labels is refused."""
        positions = positions_of(self.vocabulary)
        label = written if written in positions else bare(written)
        if label in positions:
            return positions[label]
        # Upper case, unlike lower, makes "Straße" and "STRASSE" the same.
        name = unicodedata.normalize("NFC", label).upper()
        candidates = self._by_name.get(name) or self._with_other_id(label)
        if len(candidates) > 1:
            ids = frame_of(self.vocabulary)["id"].gather(candidates)
            raise PapertagError(
                f"the label name {label!r} is ambiguous. Use one of its ids: {some(ids, 10)}"
            )
        return candidates[0] if candidates else None

    def matrix(self, labels: pl.Series) -> sp.csr_array:
        """A papers-by-labels matrix of ones. Labels not found are counted in `unknown`."""
        pairs = pl.DataFrame({"label": labels}).with_row_index("row").explode("label").drop_nulls()
        written = pairs["label"].unique(maintain_order=True)
        found = pl.Series([self.find(label) for label in written.to_list()], dtype=pl.Int32)
        pairs = pairs.join(
            pl.DataFrame({"label": written, "column": found}), on="label", maintain_order="left"
        )
        self.unknown.update(pairs.filter(pl.col("column").is_null()).unique()["label"].sort())
        known = pairs.drop_nulls()
        rows, columns = (known[name].to_numpy().astype(np.int32) for name in ("row", "column"))
        shape = (len(labels), len(self.vocabulary))
        matrix = sp.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=shape)
        matrix.data[:] = 1  # a label written twice on a paper counts once
        return matrix

    def _with_other_id(self, label: str) -> list[int]:
        """A URI and its short id stand for each other. Two URIs must agree in all but the s."""
        address = _address(label)
        if address is None:
            return self._by_address.get(label, [])
        positions = positions_of(self.vocabulary)
        short = [positions[key] for key in _short_ids(address) if key in positions]
        return self._by_address.get(address) or short[:1]

    @cached_property
    def _by_address(self) -> dict[str, list[int]]:
        """The labels whose ids are URIs, by address and by short id."""
        by_address = defaultdict(list)
        for label_id, position in positions_of(self.vocabulary).items():
            if address := _address(label_id):
                for key in {address, *_short_ids(address)}:
                    by_address[key].append(position)
        return by_address

    @cached_property
    def _by_name(self) -> dict[str, list]:
        frame = frame_of(self.vocabulary).with_row_index("position")
        by_name: dict[str, list] = {}
        # Later entries win: a name over a synonym, and a label in use over a retired one.
        for retired in (True, False):
            for names in (pl.col("synonyms"), NAMES):
                groups = (
                    frame.filter(retired=retired)
                    .select("position", name=names)
                    .explode("name")
                    .drop_nulls()
                    .group_by(pl.col("name").str.normalize("NFC").str.to_uppercase())
                    .agg(pl.col("position").unique().sort())
                )
                by_name.update(groups.iter_rows())
        return by_name


def _address(label: str) -> str | None:
    """A web URI without its scheme or a final slash."""
    match = _WEB_ADDRESS.fullmatch(label)
    return match[1] if match else None


def _short_ids(address: str) -> list[str]:
    """Longest first: the path ("fields/27"), its last part, and that as OBO has it ("GO:01")."""
    path = address.partition("/")[2]
    last = path.replace("#", "/").rpartition("/")[2]
    as_in_obo = last.replace("_", ":", 1) if path.startswith("obo/") else ""
    return [key for key in (path, last, as_in_obo) if key]
