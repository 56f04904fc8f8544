"""What every writer of tags is given: papers paired with their tags, and the user's choices."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from papertag.data.corpus import Paper
from papertag.data.suggestions import TaggedPaper
from papertag.data.vocabulary import Vocabulary
from papertag.io.prefixes import check_prefix

# The paper is None if the caller gave none, which formats that hold whole records do not allow.
Pairs: TypeAlias = Iterable[tuple[Paper | None, TaggedPaper]]
RecordPairs: TypeAlias = Iterable[tuple[Paper, TaggedPaper]]


@dataclass(frozen=True, kw_only=True)
class WriteOptions:
    """The user's choices for writing tags, which `write_tags` describes, and the output's name."""

    vocabulary: Vocabulary | None = None
    prefix: str | None = None
    thesaurus: str | None = None
    subject_field: str | None = None
    agency: str | None = None
    dspace: bool = False
    output_name: str = "standard output"  # for messages. `write_pairs` sets it.

    def __post_init__(self) -> None:
        check_prefix(self.prefix)
