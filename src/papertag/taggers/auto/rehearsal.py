"""Cross-fitting: tagging training papers as if they were new, to fit the ranker and to test it."""

import logging
from typing import NamedTuple

import numpy as np

from papertag.core import progress
from papertag.core.corpus import Corpus, metadata_ids
from papertag.core.held_out import DEPTH, HeldOut, precisions
from papertag.core.parallel import thread_map
from papertag.core.rows import Rows
from papertag.core.suggestions import Ranking
from papertag.features.products import values_at
from papertag.taggers.auto import holdout
from papertag.taggers.auto.known import Lesson
from papertag.taggers.auto.panel import Panel
from papertag.taggers.auto.ranker import Cases, Ranker
from papertag.taggers.auto.sources.opinion import Measures

log = logging.getLogger(__name__)

FEWEST_PAPERS = 200
_MOST_TESTED = 1500
_TESTED_SHARE = 1 / 4
_BATCH = 750
_SURE_PLACES = 9  # a wrong candidate at a later place p is learnt from with the chance 9 / p


class _Trial(NamedTuple):
    """A batch's candidates, with their measures, waiting for the ranker."""

    pairs: Rows
    measures: Measures
    gold: Rows


def rehearse(lesson: Lesson) -> tuple[Ranker, HeldOut | None]:
    """The ranker, and its results on held-out papers that it did not learn from."""
    settings, seed = lesson.recipe.settings, lesson.recipe.seed
    works = holdout.copies(lesson.papers)
    if (distinct := int(works.max()) + 1) < FEWEST_PAPERS:
        return _uncalibrated(f"it takes {FEWEST_PAPERS} distinct papers, not {distinct}")
    folds = holdout.folds(lesson.papers, works, settings.held_out, seed)
    share = min(_TESTED_SHARE, _MOST_TESTED / sum(map(len, folds)))
    tested = (np.random.default_rng([seed, 1]).random(distinct) < share)[works]
    rehearsal = _Rehearsal(lesson)
    with progress.task("Tagging held-out papers", len(folds)) as advance:
        for fold in folds:
            rehearsal.add(fold, tested[fold])
            advance(1)
    return rehearsal.finish()


class _Rehearsal:
    def __init__(self, lesson: Lesson) -> None:
        self.lesson = lesson
        self.random = np.random.default_rng([lesson.recipe.seed, 2])
        self.cases: list[Cases] = []
        self.trials: dict[str, list[_Trial]] = {kind: [] for kind in ("", *lesson.recipe.use)}
        self.having = dict.fromkeys(lesson.recipe.use, 0)
        self.present = [kind for kind in self.having if _having(lesson.papers, kind)]

    def add(self, fold: np.ndarray, tested: np.ndarray) -> None:
        lesson = self.lesson
        others = lesson.take(np.setdiff1d(np.arange(len(lesson.papers)), fold))
        if not len(others.targets.columns):
            return
        with progress.shown_by(None):
            panel = Panel.fit(others)
        papers = holdout.with_gaps(lesson.papers[fold[~tested]], self.random)
        self.cases += map(self._sampled, self._trials(panel, papers, fold[~tested]))
        papers = lesson.papers[fold[tested]]
        self.trials[""] += self._trials(panel, papers, fold[tested])
        for kind in self.present:
            self.having[kind] += _having(papers, kind)
            self.trials[kind] += self._trials(panel, holdout.without(papers, [kind]), fold[tested])

    def finish(self) -> tuple[Ranker, HeldOut | None]:
        recipe, trials = self.lesson.recipe, self.trials[""]
        parts = [self.cases, list(map(self._sampled, trials))]
        if not all(any(own.is_right.any() for own in part) for part in parts):
            return _uncalibrated("no held-out paper was offered one of its own labels")
        training, validation = map(Cases.join, parts)
        self.cases.clear()
        rounds, threads = recipe.settings.rounds, self.lesson.threads
        ranker = Ranker.fit(training, validation, rounds, recipe.seed, threads)
        whole = _results(ranker, trials)
        added = {}
        for kind, papers in self.having.items():
            lacking = precisions(*_results(ranker, self.trials[kind] or trials))
            gains = {name: value - lacking[name] for name, value in precisions(*whole).items()}
            added[kind] = {"papers": papers, **gains}
        return ranker, HeldOut(*whole, sum(len(own.gold.columns) for own in trials), added)

    def _trials(self, panel: Panel, papers: Corpus, numbers: np.ndarray) -> list[_Trial]:
        lesson = self.lesson

        def trial(first: int) -> _Trial:
            batch = slice(first, first + _BATCH)
            hearing = panel.hear(lesson.reader.read(papers[batch], lesson.recipe))
            pairs = hearing.candidates(lesson.recipe.settings.candidates)
            measures = {k: own.astype(np.float32) for k, own in hearing.measures(pairs).items()}
            return _Trial(pairs, measures, lesson.targets.take(numbers[batch]))

        return list(thread_map(trial, range(0, len(papers), _BATCH), lesson.threads))

    def _sampled(self, trial: _Trial) -> Cases:
        is_right = values_at(trial.gold, trial.pairs) > 0
        shares = np.minimum(1, _SURE_PLACES / (trial.pairs.places + 1))
        kept = np.flatnonzero(is_right | (self.random.random(len(shares)) < shares))
        measures = {name: values[kept] for name, values in trial.measures.items()}
        return Cases(measures, is_right[kept], shares[kept])


def _results(ranker: Ranker, trials: list[_Trial]) -> tuple[Ranking, np.ndarray]:
    best = Rows.stack([ranker.best(own.pairs, own.measures, DEPTH) for own in trials])
    return Ranking.of(best), values_at(Rows.stack([own.gold for own in trials]), best) > 0


def _having(papers: Corpus, kind: str) -> int:
    return int((metadata_ids(papers, kind).list.len() > 0).sum())


def _uncalibrated(cause: str) -> tuple[Ranker, None]:
    log.warning(
        "There is too little to calibrate the scores: %s. They rank a paper's tags, "
        "but they are not probabilities.",
        cause,
    )
    return Ranker(), None
