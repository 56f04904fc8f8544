"""Choosing among a vocabulary's labels by their place in the taxonomy."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from papertag.core import taxonomy
from papertag.core.errors import PapertagError
from papertag.core.labelling import LabelResolver
from papertag.core.rows import Rows
from papertag.core.suggestions import Evidence, Ranking
from papertag.core.vocabulary import Vocabulary, display_names, frame_of, parents_of


class Selection:
    """`eligible` marks the labels that are neither retired nor excluded.

    `allowed` marks those of them that are also in one of the branches, and on one of the levels.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        branches: Sequence[str] = (),
        levels: Sequence[int] = (),
        exclude: Sequence[str] = (),
        exclude_branches: Sequence[str] = (),
    ) -> None:
        self._vocabulary, self._resolver = vocabulary, LabelResolver(vocabulary)
        frame = frame_of(vocabulary)
        self.eligible = ~frame["retired"].to_numpy()
        self.eligible[self._positions(exclude)] = False
        if exclude_branches:
            self.eligible &= ~self._within(exclude_branches)
        self.allowed = self.eligible.copy()
        if branches:
            self.allowed &= self._within(branches)
        if levels:
            own = frame["level"].to_numpy()
            if absent := [level for level in levels if level not in own]:
                span = f"Its levels run from {own.min()} to {own.max()}"
                raise PapertagError(f"the vocabulary has no level {absent[0]!r}. {span}")
            self.allowed &= np.isin(own, levels)
        if not self.allowed.any():
            raise PapertagError("no label is left by the branches, levels and exclusions together")

    def with_ancestors(self, ranking: Ranking) -> Ranking:
        """Add the eligible ancestors of each tag. One is as likely as its best tag, at least."""
        parents = Rows.of(parents_of(self._vocabulary))
        step = pl.DataFrame({"row": ranking.rows, "label": ranking.labels}).with_row_index("entry")
        steps = [step]
        while len(step):
            above = parents.take(step["label"].to_numpy())
            step = step[above.rows].with_columns(label=above.columns.view(np.int32))
            steps.append(step := step.unique(["entry", "label"], maintain_order=True))
        found = pl.concat(steps).sort("entry", maintain_order=True)
        found = found.unique(["row", "label"], keep="first", maintain_order=True)
        found = found.filter(self.eligible[found["label"].to_numpy()])
        entries, rows, labels = (found[name].to_numpy() for name in ("entry", "row", "label"))
        starts = np.searchsorted(rows, np.arange(len(ranking) + 1))
        evidence = None if ranking.evidence is None else self._inherited(ranking, entries, labels)
        return Ranking(starts, labels, ranking.scores[entries], evidence)

    def _inherited(self, ranking: Ranking, entries: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each label's evidence. One that took its score from a narrower tag names that tag."""
        assert ranking.evidence is not None
        evidence, givers = ranking.evidence[entries], ranking.labels[entries]
        ids, names = frame_of(self._vocabulary)["id"], display_names(self._vocabulary)
        for place in np.flatnonzero(givers != labels):
            giver = int(givers[place])
            evidence[place] = [Evidence("narrower", 0.0, [names[giver]], [ids[giver]])]
        return evidence

    def _within(self, tops: Sequence[str]) -> np.ndarray:
        return taxonomy.within(parents_of(self._vocabulary), self._positions(tops))

    def _positions(self, labels: Sequence[str]) -> np.ndarray:
        positions = []
        for label in [labels] if isinstance(labels, str) else labels:
            if (position := self._resolver.find(label)) is None:
                raise PapertagError(f"the vocabulary has no label with the id or name {label!r}")
            positions.append(position)
        return np.array(positions, np.int64)
