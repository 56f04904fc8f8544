"""Taking a paper's labels from the field that the user names, in whichever format it came."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from papertag.data.corpus import Paper
from papertag.errors import Option, PapertagError, format_examples
from papertag.io import fields
from papertag.io.cleaning import clean_keywords, clean_labels
from papertag.io.source import InputFile

# The keys in a paper's `extra` for keywords that must not serve as evidence for its labels.
AUTHOR_KEYWORDS = "author_keywords"
GENERATED_KEYWORDS = "generated_keywords"  # OpenAlex derives them from a work's topics

_LABELS = "labels"  # stands for whichever field the format's reader takes them from
_KEYWORDS = "keywords"
_FIELDS_SHOWN = 40


class LabelChoice:
    """Applies the option `labels` to all the files of an input.

    The field may be the keywords, the code of a thesaurus, or an extra field. It is then the only
    source of labels, so nothing is left from which training could take others. Only the end of the
    input can show that no paper has the field, so call `check` then.
    """

    def __init__(self, field: str | None) -> None:
        self._field = field
        self._key = fold_field_name(field or _LABELS)
        self._is_found = self._key == _LABELS
        self._has_papers = False
        self._other_fields: set[str] = set()  # to suggest, while the field is not found

    def relabel(
        self, papers: Iterable[Paper], source: InputFile, usual_field: str
    ) -> Iterator[Paper]:
        """One file's papers, relabelled. The reader took their labels from `usual_field`."""
        if not self._field:
            return iter(papers)
        without_lines = ((None, paper) for paper in papers)
        return source.convert_records(
            without_lines, lambda paper: self._relabel(paper, usual_field)
        )

    def check(self) -> None:
        """Raise an error if there were papers, and none had the field."""
        if self._has_papers and not self._is_found:
            others = format_examples(sorted(self._other_fields), _FIELDS_SHOWN)
            advice = f"Fields that could serve: {others}" if others else "No other could serve"
            cause = f": no paper has the field {self._field!r}. {advice}"
            raise PapertagError(Option("labels"), cause)

    def _relabel(self, paper: Paper, usual_field: str) -> Paper:
        self._has_papers = True
        thesauri = fields.mapping(paper.extra.pop("thesauri", None), "thesauri")
        if self._key != _LABELS:
            if paper.labels is not None:  # kept, so that they are not lost
                paper.extra.setdefault(usual_field, list(paper.labels))
            paper.labels = self._chosen_labels(paper, usual_field, thesauri)
        if paper.keywords and self._hides_keywords(paper):
            paper.extra.setdefault(AUTHOR_KEYWORDS, list(paper.keywords))
            paper.keywords = []
        return paper

    def _hides_keywords(self, paper: Paper) -> bool:
        """Whether training would take the keywords for labels, or see the labels among them."""
        if paper.labels is None or self._key == _KEYWORDS:
            return True
        is_chosen = self._key != _LABELS and bool(paper.labels)
        return is_chosen and set(paper.labels) <= set(paper.keywords)

    def _chosen_labels(
        self, paper: Paper, usual_field: str, thesauri: dict[str, Any]
    ) -> list[str] | None:
        if self._key == _KEYWORDS and paper.keywords:
            self._is_found = True
            return clean_keywords(paper.keywords) or None
        if self._key == _KEYWORDS and GENERATED_KEYWORDS in paper.extra:
            self._is_found = True
            return _as_labels(paper.extra[GENERATED_KEYWORDS], GENERATED_KEYWORDS)
        for values in (thesauri, paper.extra, fields.non_empty(language=paper.language)):
            for name in values:
                if fold_field_name(name) == self._key:
                    self._is_found = True
                    value = values.pop(name) if name == usual_field else values[name]
                    return _as_labels(value, name)
        if not self._is_found:
            self._note_other_fields(paper, thesauri)
        return None

    def _note_other_fields(self, paper: Paper, thesauri: dict[str, Any]) -> None:
        self._other_fields.update(thesauri)
        if paper.keywords:
            self._other_fields.add(_KEYWORDS)
        for name, value in paper.extra.items():
            if type(value) in (str, list):
                self._other_fields.add(name)


@lru_cache(maxsize=1024)
def fold_field_name(field: str) -> str:
    """A field's name without case and separators, so that "Major MeSH" equals "major_mesh"."""
    return re.sub(r"[\s_-]", "", field).casefold()


def _as_labels(value: Any, field: str) -> list[str] | None:
    """Labels from a list, or from a text with semicolons or bars between them."""
    if type(value) is list:
        return list(dict.fromkeys(fields.ids(value, field)))
    written = fields.text(value, field)
    if written is None:
        return None
    return clean_labels(fields.distinct(re.split("[;|]", written)))
