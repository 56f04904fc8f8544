"""A study's runs: which ones it asks for, and how one is trained and scored."""

import hashlib
import logging
import platform
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import orjson
from numba.core.event import install_timer

from papertag.data import vocabulary as vocabularies
from papertag.data.corpus import METADATA, Corpus, frame_of
from papertag.data.labels import LabelResolver, bare_label
from papertag.data.suggestions import rows_of
from papertag.errors import Option, PapertagError, checked_count, format_examples
from papertag.sparse.rows import Rows
from papertag.study.fields import Field
from papertag.study.results import COMBINATIONS, DEPTH, METRICS, Hits, Result, Use
from papertag.tagging.base import tagger_class
from papertag.tagging.metrics import LEVEL_DEPTH, RankingMetrics, is_gold
from papertag.tagging.model import Model
from papertag.tagging.training import train
from papertag.version import __version__

log = logging.getLogger(__name__)

# A process's first run of a method also loads libraries, which is no cost of its metadata. That
# takes some seconds, so a short run is timed again.
_SHORT_RUN_SECONDS = 60
_methods_run: set[str] = set()


@dataclass(frozen=True, eq=False)
class Run:
    """One method on one field, with one choice of metadata and one seed.

    It can be pickled and touches no file, so any worker can do it. `settings` holds all the
    method's settings, so that a changed default makes a new run.
    """

    field: Field
    method: str
    settings: Mapping[str, Any]
    use: Use
    seed: int

    def __str__(self) -> str:
        return f"{self.field.name}, {self.method}, {'+'.join(self.use) or 'text'}, seed {self.seed}"

    @property
    def file_name(self) -> str:
        """A name that differs between any two runs, and is the same on any computer."""
        identity = [self.field.name, self.field.digest, dict(self.settings)]
        digest = hashlib.sha256(orjson.dumps(identity, option=orjson.OPT_SORT_KEYS)).hexdigest()
        name = re.sub(r"[^A-Za-z0-9_]+", "-", self.field.name).strip("-")[:60] or "field"
        use = "+".join(self.use) or "none"
        return f"{name}.{self.method}.{use}.seed{self.seed}.{digest[:12]}.npz"

    def perform(self, threads: int) -> tuple[Result, Hits]:
        """Train a model, tag the test papers and score the tags."""
        model, seconds = self._train(threads)
        if self.method not in _methods_run and seconds < _SHORT_RUN_SECONDS:
            del model  # so that two are never in memory
            model, seconds = self._train(threads)
        _methods_run.add(self.method)
        scores = _score(model, self.field.test, threads)
        means = scores.hits.scores().mean(axis=0).tolist()
        gold_labels = int(scores.hits.gold.sum())
        device = tagger_class(model.info()["method"]).device()
        result = self._result(
            device=f"{device}, {platform.machine()}, threads={threads}",
            training_seconds=seconds,
            gold_labels=gold_labels,
            unseen_labels=gold_labels - scores.seen_labels,
            metrics=dict(zip(METRICS, means, strict=True)),
            layers={str(level): metrics for level, metrics in scores.by_level.items()},
        )
        return result, scores.hits

    def failure(self, error: PapertagError) -> Result:
        """The record of this run, if it ended in an error."""
        return self._result(error=str(error))

    def _train(self, threads: int) -> tuple[Model, float]:
        """The model, and the seconds that it took without compiling kernels."""
        compile_times: list[float] = []
        start = time.perf_counter()
        with install_timer("numba:compiler_lock", compile_times.append):
            model = train(
                self.field.training,
                self.field.vocabulary,
                method=self.method,
                use=self.use,
                settings=self.settings,
                seed=self.seed,
                threads=threads,
            )
        return model, time.perf_counter() - start - sum(compile_times)

    def _result(self, **outcome: Any) -> Result:
        return Result(
            field_name=self.field.name,
            data=self.field.digest,
            split=self.field.split,
            kinds=list(self.field.kinds),
            training_papers=len(self.field.training),
            test_papers=len(self.field.test),
            method=self.method,
            settings=dict(self.settings),
            use=list(self.use),
            seed=self.seed,
            papertag=__version__,
            finished=datetime.now(UTC).isoformat(timespec="milliseconds"),
            **outcome,
        )


class _Scores(NamedTuple):
    hits: Hits
    by_level: dict[int, dict[str, float]]  # P@k among the labels of each level
    seen_labels: int  # how many of the gold labels are on some training paper


def _score(model: Model, test: Corpus, threads: int) -> _Scores:
    """Gold labels outside the vocabulary count too, as labels that no method can find."""
    resolver, written_labels = LabelResolver(model.vocabulary), frame_of(test)["labels"]
    gold = Rows.of(resolver.matrix(written_labels))
    find = cache(resolver.find)
    unknown_counts = [
        len({bare_label(label) for label in labels if find(label) is None})
        for labels in written_labels.to_list()
    ]
    metrics = RankingMetrics((1, 3, 5), vocabularies.frame_of(model.vocabulary)["level"].to_numpy())
    is_right = np.zeros((len(test), DEPTH), bool)
    first = 0
    for batch in model.stream(test, top=LEVEL_DEPTH, threads=threads):
        tags, batch_gold = rows_of(batch), gold.slice_rows(first, first + len(batch))
        metrics.add(tags, batch_gold)
        best = tags.where(tags.ranks < DEPTH)
        is_right[first + best.rows, best.ranks] = is_gold(best, batch_gold)
        first += len(batch)
    seen_labels = int(np.count_nonzero(model.training.papers_per_label[gold.columns]))
    return _Scores(Hits(is_right, gold.lengths + unknown_counts), metrics.levels(), seen_labels)


class Grid:
    """Methods by choices of metadata by seeds.

    The choices are checked at once, so that a mistyped one does not show up hours later.
    """

    def __init__(
        self,
        methods: Sequence[str],
        use: Sequence[str] | None,
        seeds: int,
        settings: Mapping[str, Mapping[str, object]],
    ) -> None:
        if not methods:
            raise PapertagError("name at least one method")
        seeds = checked_count(seeds, "seeds")
        if unused := sorted(set(settings) - set(methods)):
            cause = f"there are settings for {format_examples(unused)}, which is not in "
            raise PapertagError(cause, Option("methods"))
        self._settings_by_method = {
            method: asdict(tagger_class(method).settings_class().changed(settings.get(method, {})))
            for method in methods
        }
        self._uses = [_parse_use(text) for text in use] if use else [*COMBINATIONS]
        self._seeds = seeds

    def runs(self, field: Field) -> list[Run]:
        """The runs that can be done on a field.

        They come seed by seed, so that a study cut short has the whole grid, with fewer seeds.
        """
        asked_kinds: set[str] = set()
        for use in self._uses:
            asked_kinds.update(METADATA if use is None else use)
        for kind in sorted(asked_kinds - set(field.kinds)):
            log.info("Skipping %s for %s: its training or test papers have none.", kind, field.name)
        cells = []
        for method in self._settings_by_method:
            usable = tuple(kind for kind in field.kinds if kind in tagger_class(method).metadata)
            for kind in sorted(asked_kinds.intersection(field.kinds).difference(usable)):
                log.info("Skipping %s for %s, which cannot use them.", kind, method)
            distinct_uses = dict.fromkeys(usable if use is None else use for use in self._uses)
            cells += [(method, use) for use in distinct_uses if set(use) <= set(usable)]
        return [
            Run(field, method, self._settings_by_method[method], use, seed)
            for seed in range(self._seeds)
            for method, use in cells
        ]


def _parse_use(text: str) -> Use | None:
    """None stands for "all": the kinds that the field has and the method can use."""
    words = {word.strip() for word in text.lower().replace("+", ",").split(",")}
    if words == {"all"}:
        return None
    if words != {"none"} and not words <= set(METADATA):
        kinds = ", ".join(METADATA)
        raise PapertagError(f"cannot use {text!r}. Give none, all, or a list out of: {kinds}")
    return tuple(kind for kind in METADATA if kind in words)
