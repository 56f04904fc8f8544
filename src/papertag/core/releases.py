"""Putting a new release of a vocabulary under a trained model."""

from dataclasses import dataclass

import polars as pl

from papertag.core.errors import PapertagError, some
from papertag.core.vocabulary import Vocabulary, frame_of, from_frame


@dataclass(frozen=True)
class VocabularyChanges:
    """The ids of the labels that an update changed. `restored` ones had been retired."""

    added: list[str]
    renamed: list[str]
    retired: list[str]
    restored: list[str]


def merge_release(old: Vocabulary, new: Vocabulary) -> tuple[Vocabulary, VocabularyChanges]:
    """`new` in the order of `old`, so that trained labels keep their positions.

    Labels that `new` lacks stay, as retired. Labels that `old` lacks come last.
    """
    before, after = frame_of(old), frame_of(new)
    dropped = before.join(after, on="id", how="anti").with_columns(retired=True)
    if dropped.height == before.height:
        raise PapertagError(
            f"the new vocabulary shares no id with the model's: it has {some(after['id'])}, "
            f"and the model has {some(before['id'])}"
        )
    kept = before.select("id").join(pl.concat([after, dropped]), on="id", maintain_order="left")
    added = after.join(before, on="id", how="anti", maintain_order="left")
    changes = VocabularyChanges(
        added=added["id"].to_list(),
        renamed=kept["id"].filter(kept["name"] != before["name"]).to_list(),
        retired=kept["id"].filter(kept["retired"] & ~before["retired"]).to_list(),
        restored=kept["id"].filter(~kept["retired"] & before["retired"]).to_list(),
    )
    return from_frame(pl.concat([kept, added])), changes
