"""A trained model: tagging papers with it, and its file.

`Model.stream` is the path of every paper. A batch's metadata is matched to what training met, the
method's `Tagger` ranks labels, `Selection` applies the taxonomy, and `Suggestions` come out.
"""

import logging
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from papertag.data import vocabulary as vocabularies
from papertag.data.corpus import Corpus, Paper, frame_of
from papertag.data.frames import html_table
from papertag.data.selection import Selection, TagsAndEvidence
from papertag.data.suggestions import Suggestions, concat
from papertag.data.vocabulary import Vocabulary, VocabularyChanges, merge_release
from papertag.errors import InputError, PapertagError, format_list
from papertag.io.inputs import PapersLike, as_batches
from papertag.runtime import limit_torch, thread_count, thread_map
from papertag.sparse.rows import Rows
from papertag.storage import model_file
from papertag.storage import state as stored
from papertag.storage.state import State
from papertag.tagging.base import METHODS, Tagger, TagRequest, TrainingOptions, tagger_class
from papertag.tagging.directory import Overlap, OverlapMonitor
from papertag.tagging.held_out import HeldOut
from papertag.tagging.options import TagOptions, options_as_keywords
from papertag.tagging.training_summary import TrainingSummary

log = logging.getLogger(__name__)


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """A tagger with its vocabulary. Get one from `papertag.train` or `papertag.load`.

    A model never changes, so threads may share it.

    Attributes:
        vocabulary: The labels that it can suggest.
        options: The method, its settings and the other choices that it was trained with.
        training: Counts and hashes of the training papers.
        cites_papers: Whether the evidence for a tag may name training papers.

    >>> model = papertag.train([
    ...     {"title": "Lung cancer in smokers", "labels": ["Oncology"]},
    ...     {"title": "Spores of tree ferns", "labels": ["Botany"]},
    ... ])
    >>> model
    <Model: auto, 2 labels>
    >>> model.tag("Ferns and their spores")[0].tags[0].name
    'Botany'
    >>> model.info()["papers"]
    2
    """

    vocabulary: Vocabulary
    options: TrainingOptions
    _tagger: Tagger
    training: TrainingSummary
    cites_papers: bool

    def __repr__(self) -> str:
        return f"<Model: {self.options.method}, {len(self.vocabulary):,} labels>"

    def _repr_html_(self) -> str:
        info = self.info()
        facts: dict[str, object] = {
            "labels": f"{info['labels']:,}, of which {info['trained_labels']:,} were on papers",
            "training papers": f"{info['papers']:,}",
            "reads": ["text", *self.training.directories],
            "scores": "probabilities" if info["calibration"] else "not calibrated",
        }
        if held_out := info["held_out"]:
            facts[f"on {held_out['papers']:,} held-out papers"] = [
                f"{metric} {held_out[metric]:.3f}" for metric in ("P@1", "P@5")
            ]
        facts["settings"] = [f"{name}={value}" for name, value in info["settings"].items()]
        return html_table(f"Model: {info['method']}", [], facts.items())

    @property
    def likely_score(self) -> float:
        """The lowest score of a tag that is fit to be shown without its score. 0 if unknown."""
        return self._tagger.likely_score()

    @property
    def held_out(self) -> HeldOut | None:
        """The results on papers kept from training, if there are enough to set cut-offs by."""
        return self._tagger.held_out()

    # The decorator takes the fields of `TagOptions` as keywords, and passes them as `options`.
    @options_as_keywords(TagOptions)
    def tag(self, papers: PapersLike, options: TagOptions) -> Suggestions:
        """Each paper's best tags, in the order of the papers.

        Labels may be given by id or by name. The branches, levels and exclusions apply before the
        `top` are taken, and `ancestors` are added afterwards. With neither `min_score` nor
        `precision`, `write_tags` leaves the unlikely tags out of formats that hold no scores.

        Args:
            papers: Strings, dicts, `Paper` objects, a `Corpus` or a DataFrame.
            top: The most tags for one paper.
            min_score: Leave out the tags that score less, from 0 to 1.
            precision: Leave out enough tags that this share of the rest were right on the model's
                held-out papers. It takes the place of `min_score`.
            branches: Suggest only these labels and those below them.
            levels: Suggest only labels on these levels of the taxonomy.
            exclude: Never suggest these labels.
            exclude_branches: Never suggest these labels or those below them.
            ancestors: Add the labels above each tag.
            explain: Give each tag its `evidence`.
            threads: The most threads to use. By default there is one for each core.

        >>> model = papertag.train([
        ...     {"title": "Lung cancer in smokers", "labels": ["Oncology"]},
        ...     {"title": "Spores of tree ferns", "labels": ["Botany"]},
        ... ])
        >>> tagged = model.tag(["Fern spores", {"id": "b", "title": "Lung cancer"}], top=1)
        >>> [(paper.id, paper.tags[0].name) for paper in tagged]
        [('0', 'Botany'), ('b', 'Oncology')]
        """
        return concat(list(self._stream(papers, options)), self.vocabulary)

    @options_as_keywords(TagOptions)
    def stream(self, papers: PapersLike, options: TagOptions) -> Iterator[Suggestions]:
        """As `tag`, but a batch at a time, in memory that does not grow. The options are the same.

        Args:
            papers: As in `tag`. A stream of them is read only a few batches ahead.

        >>> model = papertag.train([{"title": "Spores of tree ferns", "labels": ["Botany"]}])
        >>> texts = (f"Ferns, part {number}" for number in range(3))
        >>> papertag.write_tags(model.stream(texts, top=1), "tags.csv")
        3
        """
        return self._stream(papers, options)

    def update(self, vocabulary: Vocabulary) -> tuple["Model", VocabularyChanges]:
        """This model under a new release of its vocabulary, without training, and what changed.

        Args:
            vocabulary: The new release. Labels that it lacks are retired.

        >>> model = papertag.train([{"title": "Spores of tree ferns", "labels": ["f"]}])
        >>> model, changes = model.update(papertag.Vocabulary([papertag.Label("f", "Ferns")]))
        >>> changes.renamed
        ['f']
        """
        merged, changes = merge_release(self.vocabulary, vocabulary)
        tagger = self._tagger.with_vocabulary(merged)
        training = self.training.pad("labels", len(merged))
        return replace(self, vocabulary=merged, _tagger=tagger, training=training), changes

    def info(self) -> dict[str, Any]:
        """How the model was trained, as JSON values."""
        held_out = self.held_out
        return {
            "method": self.options.method,
            "settings": asdict(self.options.settings),
            "use": list(self.options.use),
            "seed": self.options.seed,
            "papers": self.training.papers,
            "labels": len(self.vocabulary),
            "trained_labels": int(np.count_nonzero(self.training.papers_per_label)),
            "cites_papers": self.cites_papers,
            "calibrated": held_out is not None,
            "calibration": None,
            **self._tagger.describe(),
            "held_out": None if held_out is None else held_out.summary(),
            "format": model_file.FORMAT_VERSION,
            "papertag": self.training.papertag_version,
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `papertag.load` opens.

        Args:
            path: The file. One that is already there stays whole until the new one is.
        """
        state = {
            "vocabulary": vocabularies.to_bytes(self.vocabulary),
            "options": self.options.to_state(),
            "tagger": self._tagger.to_state(),
            "training": self.training.to_state(),
        }
        model_file.write_state(path, state)

    def _stream(self, papers: PapersLike, options: TagOptions) -> Iterator[Suggestions]:
        """Tag the papers batch by batch, on a pool of threads, as the result is iterated.

        This is no generator itself, so that bad options are refused before a paper is asked for.
        """
        if options.explain and not self._tagger.explains:
            raise PapertagError(f"the method {self.options.method} cannot explain its tags")
        filters = (options.branches, options.levels, options.exclude, options.exclude_branches)
        is_filtered = any(map(len, filters))
        selection = Selection(self.vocabulary, *filters) if is_filtered else self._all_labels
        min_score = options.min_score
        if options.precision is not None:
            min_score = score_for_precision(self, options.precision, options.top, selection)
        likely_score, directories = self.likely_score, self.training.directories

        def tag_batch(batch: Corpus) -> tuple[Suggestions, dict[str, Overlap]]:
            ids = frame_of(batch)["id"].to_list()
            batch = self._with_known_metadata(batch)
            tags, evidence, expected_labels = self._rank(batch, selection, options)
            untagged = np.flatnonzero(tags.lengths == 0).tolist()
            reasons = {row: self._reason_for_no_tags(batch[row], options) for row in untagged}
            tagged = Suggestions(
                ids,
                tags,
                self.vocabulary,
                reasons,
                likely_score,
                evidence,
                expected_labels=expected_labels,
            )
            if min_score is not None:
                tagged = tagged.above(min_score)
            if len(batch) == 1:  # it could not set off the warning, and a server gets many such
                return tagged, {}
            return tagged, {kind: known.overlap(batch) for kind, known in directories.items()}

        batches = as_batches(papers, self._tagger.batch_size)
        results = thread_map(tag_batch, batches, thread_count(options.threads))

        def monitored() -> Iterator[Suggestions]:
            monitor = OverlapMonitor(directories)
            for tagged, overlaps in results:
                monitor.add(overlaps)
                yield tagged

        return monitored()

    @cached_property
    def _all_labels(self) -> Selection:
        return Selection(self.vocabulary)

    def _with_known_metadata(self, batch: Corpus) -> Corpus:
        """The batch, with its ids of venues, authors and works as the training papers had them."""
        if "references" in self.options.use:
            batch = self.training.works.without_foreign_ids(batch)
        for directory in self.training.directories.values():
            batch = directory.aligned(batch)
        return batch

    def _rank(
        self, batch: Corpus, selection: Selection, options: TagOptions
    ) -> tuple[Rows, np.ndarray | None, np.ndarray | None]:
        """A batch's tags, the evidence for each, and each paper's expected number of labels."""
        request = TagRequest(options.top, selection.ranked, self.cites_papers)
        expected_labels = None

        def rank_to_depth(depth: int) -> TagsAndEvidence:
            nonlocal expected_labels
            tags, expected_labels = self._tagger.tag_and_count(batch, replace(request, top=depth))
            evidence = self._tagger.explain(batch, tags, request) if options.explain else None
            return tags, evidence

        with limit_torch(options.threads):
            tags, evidence = selection.best(rank_to_depth, options.top)
        if options.ancestors:
            # An ancestor's score is its descendant's, and no probability of its own.
            return *selection.with_ancestors(tags, evidence), None
        return tags, evidence, expected_labels

    def _reason_for_no_tags(self, paper: Paper, options: TagOptions) -> str:
        fields = ["title", "abstract"]
        if self._tagger.tags_by_metadata:
            fields += self.options.use
        also_read = ["body", "keywords"] if self._tagger.semi_supervised else []
        present = [field for field in fields + also_read if getattr(paper, field)]
        if not present:
            return f"the paper has no {format_list(fields, 'or')}"
        label = "an allowed label" if options.narrows_labels else "a label"
        places = format_list(present, "or")
        return f"the model found no evidence for {label} in the paper's {places}"


def load(path: str | os.PathLike[str], *, cite_papers: bool = False) -> Model:
    """Open a model file. It holds only data, so loading one runs no code from it.

    Args:
        path: A file that `Model.save` or `papertag train` wrote.
        cite_papers: Let evidence name training papers, if the file holds their titles. It always
            does if the model was trained with this option.

    >>> papertag.train([{"title": "Spores of tree ferns", "labels": ["Botany"]}]).save("m.papertag")
    >>> papertag.load("m.papertag").tag("Ferns")[0].tags[0].name
    'Botany'
    """

    def from_state(state: State) -> Model:
        vocabulary = vocabularies.from_bytes(stored.array(state, "vocabulary", np.uint8))
        method = state["options"]["method"]
        if method not in METHODS:
            cause = f"the model uses the method {method!r}. Upgrade papertag to use it"
            raise InputError(path, cause)
        options = TrainingOptions.from_state(state["options"], {})
        tagger = tagger_class(options.method).from_state(
            state["tagger"], {"labels": len(vocabulary)}, vocabulary=vocabulary, options=options
        )
        training = TrainingSummary.from_state(state["training"], {"labels": len(vocabulary)})
        return Model(vocabulary, options, tagger, training, cite_papers or options.cite_papers)

    return model_file.load(path, model_file.MODEL, from_state)


def score_for_precision(model: Model, precision: float, top: int, selection: Selection) -> float:
    """The lowest score to keep, so that the best `top` selected tags reach this precision."""
    if model.held_out is None:
        raise PapertagError(
            "this model's scores are not calibrated on papers of its own, so it cannot aim at a "
            "precision. Give a minimum score, or train the auto method on 50 tagged papers or more"
        )
    score = model.held_out.cut_off(precision, top, selection.ranked)
    log.info("For a precision of %g, tags must score %g or more.", precision, score)
    return score
