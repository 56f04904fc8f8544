"""Taking a paper's labels from the field that the user names, in whichever format it came."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from papertag.core.errors import PapertagError, some
from papertag.core.paper import Paper
from papertag.formats import fields
from papertag.formats.source import Source

USUAL = "labels"


class LabelChoice:
    """One choice over a whole input, since only its end can show that no paper has the field."""

    def __init__(self, field: str) -> None:
        self._field, self._key = field, _key(field)
        self._found = self._key == USUAL
        self._has_papers = False
        self._candidates: set[str] = set()

    def applied(self, papers: Iterable[Paper], source: Source, usual: str) -> Iterator[Paper]:
        """`usual` names the field from which the reader took the labels."""
        if self._key == USUAL:
            return iter(papers)
        numbered = ((None, paper) for paper in papers)
        return source.converted(numbered, lambda paper: self._relabelled(paper, usual))

    def check(self) -> None:
        if self._has_papers and not self._found:
            others = some(sorted(self._candidates), 40)
            advice = f"Fields that could serve: {others}" if others else "No other could serve"
            raise PapertagError(f"--labels: no paper has the field {self._field!r}. {advice}")

    def _relabelled(self, paper: Paper, usual: str) -> Paper:
        self._has_papers = True
        if paper.labels is not None:
            paper.extra.setdefault(usual, list(paper.labels))  # so that they are not lost
        name = next((name for name in paper.extra if _key(name) == self._key), None)
        if name is None:
            paper.labels = None
            if not self._found:
                self._candidates.update(k for k, v in paper.extra.items() if type(v) in (str, list))
        else:
            self._found = True
            paper.labels = _labels(paper.extra[name], name)
            if name == usual:
                del paper.extra[name]
        return paper


@lru_cache(maxsize=1024)
def _key(field: str) -> str:
    return re.sub(r"[\s_-]", "", field).casefold()


def _labels(value: Any, field: str) -> list[str] | None:
    if type(value) is not list:
        written = fields.text(value, field)
        if written is None:
            return None
        value = re.split("[;|]", written)
    return list(dict.fromkeys(fields.ids(value, field)))
