"""The public face of search: `Index`, and the functions that build and load one."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from papertag.data.corpus import Corpus, Paper, count_with_metadata
from papertag.data.vocabulary import Vocabulary
from papertag.errors import MissingExtraError, PapertagError, checked_count
from papertag.io.inputs import PapersLike, TagsLike, as_batches, as_corpus, as_tagged_papers
from papertag.io.source import PathLike
from papertag.retrieval.vectors import limit_faiss
from papertag.runtime import limit_torch
from papertag.search.dense import QUERY_FACTOR, DenseIndex
from papertag.search.engine import Engine, IndexSettings
from papertag.search.files import checked_query, locked
from papertag.search.filters import Years, checked_strings
from papertag.search.hits import SearchResults
from papertag.search.papers import IndexedPapers
from papertag.settings import NO_ENCODER, has_neural_extra
from papertag.storage import model_file
from papertag.storage.state import State
from papertag.version import __version__

log = logging.getLogger(__name__)

_QUERIES_AT_ONCE = 256

_FileVersion = tuple[int, int, int]


class Index:
    """Papers that can be searched by a text or by an example. Threads may share it.

    Get one from `papertag.build_index` or `papertag.load_index`.

    >>> papers = [{"title": "Lung cancer in smokers"}, {"title": "Moss on roofs"}]
    >>> index = papertag.build_index(papers, encoder="none")
    >>> index
    <Index of 2 papers>
    >>> index.search(["smoker"])[0][0].title
    'Lung cancer in smokers'
    """

    def __init__(self, engine: Engine, built_by: str = __version__) -> None:
        self._engine = engine
        self._built_by = built_by
        self._add_lock = threading.Lock()
        self._file_versions: dict[Path, _FileVersion | None] = {}  # as last loaded or saved

    def __len__(self) -> int:
        return len(self._engine.papers.corpus)

    def __repr__(self) -> str:
        return f"<Index of {len(self):,} papers>"

    def paper(self, paper_id: str) -> Paper | None:
        """The indexed paper with an id, or None. Its `body` and `extra` are not kept.

        Args:
            paper_id: The paper's id in the index, as a `Hit` has it.

        >>> index = papertag.build_index([{"id": "a", "title": "Moss"}], encoder="none")
        >>> index.paper("a").title
        'Moss'
        """
        papers = self._engine.papers
        row = papers.row_of(paper_id)
        return None if row is None else papers.corpus[row]

    def search(
        self,
        queries: Iterable[str],
        *,
        top: int = 10,
        years: Years | None = None,
        venues: Sequence[str] = (),
        tags: Sequence[str] = (),
        threads: int | None = None,
    ) -> SearchResults:
        """Find papers by their text. Returns a list of hits for each query, best first.

        Args:
            queries: The texts to search for, in a list even if there is only one.
            top: The most hits for one query.
            years: The first and the last year of a hit. None leaves an end open.
            venues: Only papers in one of these venues are hits. Give ids or names.
            tags: Only papers with one of these tags are hits. Give ids or names.
            threads: How many to use. By default there are as many as cores.

        >>> papers = [{"title": "Moss on roofs", "year": 1990}, {"title": "Bog moss", "year": 2020}]
        >>> index = papertag.build_index(papers, encoder="none")
        >>> [hits] = index.search(["mosses"], years=(2000, None))
        >>> [hit.title for hit in hits]
        ['Bog moss']
        """
        engine = self._engine  # `add` may replace it meanwhile
        texts = [checked_query(query) for query in checked_strings(queries, "queries")]
        top = checked_count(top, "top")
        allowed = engine.filters.allowed(years, venues, tags)
        results = SearchResults()
        with _limit_threads(threads):
            for first in range(0, len(texts), _QUERIES_AT_ONCE):
                results.extend(engine.search(texts[first : first + _QUERIES_AT_ONCE], allowed, top))
        return results

    def related(
        self,
        papers: PapersLike,
        *,
        top: int = 10,
        years: Years | None = None,
        venues: Sequence[str] = (),
        tags: Sequence[str] = (),
        threads: int | None = None,
    ) -> SearchResults:
        """Find papers like each example, by text and citations. An example is not its own hit.

        Args:
            papers: The examples: strings, dicts, `Paper` objects, a `Corpus` or a DataFrame.
            top: The most hits for one example.
            years: The first and the last year of a hit. None leaves an end open.
            venues: Only papers in one of these venues are hits. Give ids or names.
            tags: Only papers with one of these tags are hits. Give ids or names.
            threads: How many to use. By default there are as many as cores.

        >>> papers = [{"id": "a", "title": "Moss on roofs"}, {"id": "b", "title": "Snails"}]
        >>> index = papertag.build_index(papers, encoder="none")
        >>> [hits] = index.related([{"title": "Garden pests", "references": ["b"]}])
        >>> [hit.title for hit in hits]
        ['Snails']
        """
        engine = self._engine  # `add` may replace it meanwhile
        top = checked_count(top, "top")
        allowed = engine.filters.allowed(years, venues, tags)
        results = SearchResults()
        with _limit_threads(threads):
            for batch in as_batches(papers, _QUERIES_AT_ONCE):
                results.extend(engine.related(batch, allowed, top))
        return results

    def add(
        self,
        papers: PapersLike,
        *,
        tags: TagsLike = (),
        vocabulary: Vocabulary | None = None,
        threads: int | None = None,
    ) -> None:
        """Take in more papers. One replaces an earlier paper only if it is the same work.

        That is so if their DOIs agree, or their ids and titles. Another work with an id that is
        taken gets a number after it, as in `wang2020-2`. Only new and changed texts are encoded.
        Until all is done, and if anything fails, searches see the index as it was.

        Args:
            papers: Strings, dicts, `Paper` objects, a `Corpus` or a DataFrame.
            tags: Tags to filter by, from `read_tags` or `Model.tag`. They may be for old papers.
            vocabulary: It gives names to the papers' labels and tags.
            threads: How many to use. By default there are as many as cores.

        >>> index = papertag.build_index([{"id": "a", "title": "Moss"}], encoder="none")
        >>> index.add([{"id": "a", "title": "Moss", "year": 2020}, {"id": "b", "title": "Ferns"}])
        >>> len(index), index.paper("a").year
        (2, 2020)
        """
        records = as_corpus(papers)
        with self._add_lock, _limit_threads(threads):
            self._engine = self._engine.with_added(records, as_tagged_papers(tags), vocabulary)

    def info(self) -> dict[str, Any]:
        """What the index holds, as JSON values.

        >>> papertag.build_index(["Moss on roofs"], encoder="none").info()["papers"]
        1
        """
        engine = self._engine
        papers, dense = engine.papers.corpus, engine.dense
        return {
            "kind": model_file.INDEX.key,
            "settings": asdict(engine.settings),
            "papers": len(papers),
            "with_references": count_with_metadata(papers, "references"),
            "with_tags": engine.tags.pairs(papers)["row"].n_unique(),
            "approximate": dense is not None and dense.vectors_for(QUERY_FACTOR).ivf is not None,
            "format": model_file.FORMAT_VERSION,
            "papertag": self._built_by,
        }

    def save(self, path: PathLike) -> None:
        """Write the index file. A file already there stays whole until the new one is.

        A file that this index was loaded from or saved to is not replaced if someone else has
        written it since, because their papers would be lost.

        Args:
            path: Where to write it.

        >>> papertag.build_index(["Moss on roofs"], encoder="none").save("library.papertag")
        """
        file = Path(path).resolve()
        with locked(path):
            version = _file_version(file)
            if version and self._file_versions.get(file, version) != version:
                raise PapertagError(
                    f"cannot write {path}: it has changed since this index was loaded or saved. "
                    "Load it again, and add the papers to that"
                )
            engine = self._engine
            state = {"papertag": self._built_by, "settings": asdict(engine.settings)}
            model_file.write_state(path, state | engine.to_state(), model_file.INDEX)
            self._file_versions[file] = _file_version(file)


def build_index(
    papers: PapersLike,
    *,
    encoder: PathLike | None = None,
    tags: TagsLike = (),
    vocabulary: Vocabulary | None = None,
    settings: Mapping[str, object] | None = None,
    threads: int | None = None,
) -> Index:
    """Index papers by their words, their citations and, with an encoder, their meaning.

    Papers that share a DOI or an id are treated as by `Index.add`.

    Args:
        papers: Strings, dicts, `Paper` objects, a `Corpus` or a DataFrame.
        encoder: A hub name, a folder or "none". By default there is one if torch is installed.
        tags: Tags from `read_tags` or `Model.tag`. A search can be limited to these, and to the
            papers' labels and keywords.
        vocabulary: It gives names to the papers' labels and tags.
        settings: Other values for language, length, sentences, store_sentences, mixed_precision
            or exact_up_to.
        threads: How many to use. By default there are as many as cores.

    >>> papertag.build_index(["Lung cancer in smokers", "Moss on roofs"], encoder="none")
    <Index of 2 papers>
    """
    changes = dict(settings or {})
    if encoder is not None:
        changes["encoder"] = os.fspath(encoder)
    index_settings = IndexSettings().changed(changes)
    corpus = as_corpus(papers)
    if not len(corpus):
        raise PapertagError("there are no papers to index")
    dense = None
    if index_settings.encoder != NO_ENCODER:
        with _limit_threads(threads):
            dense = DenseIndex.empty(index_settings)
        log.info("Using the encoder %s. The encoder 'none' is faster.", index_settings.encoder)
    elif not has_neural_extra():
        log.info("Indexing without an encoder. %s", MissingExtraError("An encoder", "neural"))
    index = Index(Engine(index_settings, dense=dense))
    index.add(corpus, tags=tags, vocabulary=vocabulary, threads=threads)
    return index


def load_index(path: PathLike) -> Index:
    """Open an index file. It holds only data, so loading one runs no code from it.

    Args:
        path: A file that `Index.save` or `papertag index` wrote.

    >>> papertag.build_index(["Moss on roofs", "Ferns"], encoder="none").save("library.papertag")
    >>> papertag.load_index("library.papertag")
    <Index of 2 papers>
    """
    version = _file_version(Path(path))  # before reading, so that no later write goes unnoticed
    index = model_file.load(path, model_file.INDEX, _index_from_state)
    index._file_versions[Path(path).resolve()] = version
    if index._engine.dense and not has_neural_extra():
        missing = MissingExtraError("Its encoder", "neural")
        log.warning("%s can be searched by words and citations only. %s", path, missing)
    return index


def lost_papers(path: PathLike, papers: Corpus) -> list[str]:
    """The ids of the papers in an index file that an index of `papers` would lack."""
    indexed = model_file.load(
        path, model_file.INDEX, lambda state: IndexedPapers.from_state(state["papers"], {})
    )
    return indexed.missing_from(papers)


def _index_from_state(state: State) -> Index:
    settings = IndexSettings().changed(state["settings"])
    return Index(Engine.from_state(state, {}, settings=settings), str(state["papertag"]))


def _file_version(file: Path) -> _FileVersion | None:
    """What changes whenever the file is written, or None if there is no such file."""
    if not file.is_file():
        return None
    status = file.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


@contextmanager
def _limit_threads(threads: int | None) -> Iterator[None]:
    """Limit the threads of torch, faiss and NumPy's matrix products."""
    with (
        limit_torch(threads),
        limit_faiss(threads),
        threadpool_limits(threads, "blas") if threads else nullcontext(),
    ):
        yield
