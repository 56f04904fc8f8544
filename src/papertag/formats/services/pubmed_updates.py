"""Leaving out the PubMed records that a later file of the same input revises or deletes."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from papertag.core.errors import counted
from papertag.core.paper import Paper
from papertag.formats.options import Options
from papertag.formats.services import PUBMED
from papertag.formats.source import MAX_RECORD_SIZE, Source, opened

log = logging.getLogger(__name__)

MAX_DIGITS = 11  # of a PMID, so that a mention fits in 64 bits

_PMID = rf"\s*<PMID[^<>]*>\s*(\d{{1,{MAX_DIGITS}}})\s*</PMID>"
_RECORD = re.compile(rf"<(?:MedlineCitation|BookDocument)[^<>]*>{_PMID}")
_DELETIONS = re.compile(rf"<Delete(?:Citation|Document)>(?:{_PMID})*+")
_SLOTS = 2**23  # for the files of an input, twice over


class Updates:
    """Scans the later files for PMIDs, which costs much less than parsing them.

    A mention is one number, which sorts by PMID, then by file, and then puts a deletion last.
    """

    def __init__(self, files: Sequence[Path | None], options: Options) -> None:
        self._files, self._options = files, options
        self._mentions: np.ndarray | None = None
        self._revised = self._deleted = 0
        self.involved: set[Path | None] = set()  # files with stale records or with deletions

    def current(self, papers: Iterable[Paper], position: int) -> Iterator[Paper]:
        """Those papers of the file at `position` that no later file mentions."""
        if self._mentions is None:
            later = range(position + 1, len(self._files))
            self._mentions = np.concatenate([[-1], *map(self._scanned, later)])
            self._mentions.sort()
        for paper in papers:
            pmid = int(paper.id)
            last = self._mentions[self._mentions.searchsorted((pmid + 1) * _SLOTS) - 1]
            file, is_deleted = divmod(int(last) - pmid * _SLOTS, 2)
            if file <= position:
                yield paper
            else:
                self._deleted += is_deleted
                self._revised += not is_deleted
                self.involved.add(self._files[position])

    def report(self) -> None:
        for number, fate in ((self._revised, "replaces"), (self._deleted, "deletes")):
            if number:
                log.warning(
                    "Left out %s that a later file %s.", counted(number, "PubMed record"), fate
                )

    def _scanned(self, position: int) -> np.ndarray:
        file, held, deleted = self._files[position], [], []
        if file and file.is_file():  # a pipe cannot be read twice
            with opened(file, self._options) as source:
                for text in _whole_records(source) if PUBMED.fits(source) else ():
                    held += _RECORD.findall(text)
                    for deletions in _DELETIONS.finditer(text):
                        deleted += re.findall(_PMID, deletions[0])
        if deleted:
            self.involved.add(file)
        mentions = np.array(list(map(int, held + deleted)), np.int64) * _SLOTS + 2 * position
        mentions[len(held) :] += 1
        return mentions


def mentioned_in(file: Path, options: Options) -> np.ndarray:
    """The PMIDs that a file holds or deletes."""
    return np.unique(Updates([file], options)._scanned(0) // _SLOTS)


def _whole_records(source: Source) -> Iterator[str]:
    """The text, cut only between records."""
    unfinished = ""
    for chunk in source.chunks():
        whole, _, unfinished = (unfinished + chunk).rpartition("</Pubmed")
        yield whole
        if len(unfinished) > MAX_RECORD_SIZE:
            break  # parsing will refuse it
    yield unfinished
