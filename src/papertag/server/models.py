"""A model being served."""

from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from papertag.api.model import Model, load
from papertag.core.errors import PapertagError
from papertag.core.paper import Entity, Paper
from papertag.core.vocabulary import frame_of
from papertag.server.batching import Batcher
from papertag.server.labels import LabelIndex


class Served:
    """One version of a model, ready to answer. A request keeps the version that it began with."""

    def __init__(self, path: Path) -> None:
        self.name, self.model = path.stem, load(path)
        self.modified = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        self.info = {"name": self.name, "explains": _warm_up(self.model), **self.model.info()}
        self.labels, self.batcher = LabelIndex(self.model.vocabulary), Batcher(self.model)
        self.languages = _languages(self.model)


def _warm_up(model: Model) -> bool:
    """Tag a paper, so that no request waits for kernels to load. Say if the model explains."""
    text = " ".join(frame_of(model.vocabulary)["name"].head(20))
    someone = Entity("Ann Other", "Ann Other")
    paper = Paper("warm-up", text, text, venue=someone, authors=[someone], references=["other"])
    list(model.tag([paper], threads=1))
    try:
        explained = model.stream([paper], explain=True, threads=1)
    except PapertagError:
        return False
    list(explained)
    return True


def _languages(model: Model) -> list[str]:
    """Those of the labels' names, that of the names shown first. English if none is known."""
    names = frame_of(model.vocabulary).select("names", shown="name").explode("names").drop_nulls()
    uses = (
        names.unnest("names")
        .group_by("language")
        .agg(uses=pl.col("name").eq(pl.col("shown")).sum())
    )
    return uses.sort("uses", "language", descending=[True, False])["language"].to_list() or ["en"]
