"""The tags to filter by: the papers' own labels, and those that a tagger gave them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import orjson
import polars as pl

from papertag.core import state as stored
from papertag.core import vocabulary as vocabularies
from papertag.core.corpus import Corpus, frame_of
from papertag.core.errors import PapertagError, counted, some
from papertag.core.labelling import LabelResolver, bare
from papertag.core.state import State
from papertag.core.suggestions import TaggedPaper
from papertag.core.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_SCHEMA = pl.Schema({"id": pl.String(), "tags": pl.List(pl.String)})


@dataclass(frozen=True)
class Tags:
    given: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_SCHEMA))
    names: dict[str, str] = field(default_factory=dict)  # by id

    def changed(
        self,
        everything: Corpus,
        new: Corpus,
        tagged: Iterable[TaggedPaper],
        vocabulary: Vocabulary | None,
    ) -> "Tags":
        """A paper's latest tags replace those that it was given before, but not its labels."""
        names, ids, lists = self.names | _names_beside(new), [], []
        for paper in tagged:
            if not isinstance(paper, TaggedPaper):
                raise PapertagError("tags must come from read_tags, or from a model's tag method")
            ids.append(paper.id)
            lists.append([tag.id for tag in paper.tags])
            names.update((bare(tag.id), tag.name) for tag in paper.tags if tag.name != tag.id)
        given = pl.concat([self.given, pl.DataFrame([ids, lists], _SCHEMA, orient="col")])
        known = given["id"].is_in(frame_of(everything)["id"].implode())
        if len(strays := given["id"].filter(~known)):
            count = counted(len(strays), "paper")
            log.warning("Left out the tags of %s not in the index: %s", count, some(strays))
        tags = Tags(given.filter(known).unique("id", keep="last", maintain_order=True), names)
        if vocabulary is not None:
            resolver, column = LabelResolver(vocabulary), vocabularies.frame_of(vocabulary)["name"]
            for label in tags.pairs(everything)["tag"].unique(maintain_order=True):
                if (position := resolver.find(label)) is not None:
                    names[bare(label)] = column[position]
        return tags

    def pairs(self, papers: Corpus) -> pl.DataFrame:
        """A `row` and a `tag` for each tag of each paper."""
        own = frame_of(papers)["id", "labels"].with_row_index("row")
        both = [
            own.select("row", tag="labels"),
            own.join(self.given, "id").select("row", tag="tags"),
        ]
        return pl.concat(both).explode("tag").drop_nulls()

    def state(self) -> State:
        lines = np.frombuffer(self.given.write_ndjson().encode(), np.uint8)
        return {"given": lines, "names": list(self.names.items())}

    @classmethod
    def from_state(cls, state: State) -> Self:
        names = {str(key): str(name) for key, name in state["names"]}
        if lines := stored.array(state, "given", np.uint8).tobytes():
            return cls(pl.read_ndjson(lines, schema=_SCHEMA), names)
        return cls(names=names)


def _names_beside(papers: Corpus) -> dict[str, str]:
    """The names that a reader found beside the labels."""
    extras, names = frame_of(papers)["extra"], {}
    for extra in extras.filter(extras.str.contains("label_names")):
        if isinstance(found := orjson.loads(extra).get("label_names"), dict):
            names.update({bare(key): str(name) for key, name in found.items() if name})
    return names
