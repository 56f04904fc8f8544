"""A field's top venues, by h-index."""

import logging
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from papertag.data import identifiers
from papertag.errors import format_examples
from papertag.io.label_choice import fold_field_name
from papertag.study import columns

log = logging.getLogger(__name__)

# What the services and exports call a paper's number of citations, as `fold_field_name` has it.
_CITATION_COLUMNS = re.compile(
    r"citedby(count)?|(article|n)?citation(s|count)?|timescited.*|isreferencedbycount|tc"
)
_PREPRINT_SERVERS = re.compile(
    r"(rxiv|\b(ssrn|nber|repec|zenodo|figshare|authorea|osf|e ?prints?|preprints?|research square"
    r"|working papers?|social science research network|national bureau of economic research))\b"
    r"|^corr\b"
)


def citation_counts(papers: pl.DataFrame) -> pl.Series:
    """Each paper's citations: as its record states them, or else counted among these papers."""
    papers = papers.with_row_index("row")
    keys = papers.select("row", key=pl.concat_list("id", "doi")).explode("key")
    counted = (
        papers.select(citing="row", key="references")
        .explode("key")
        .join(keys, on="key")
        .group_by("row")
        .agg(counted=pl.col("citing").n_unique())
    )
    stated = pl.Series(map(_stated_count, columns.extras(papers)), dtype=pl.Int64)
    counts = papers.select("row").join(counted, on="row", how="left", maintain_order="left")
    return counts.select(citations=pl.coalesce(stated, "counted", 0)).to_series()


def _stated_count(extra: dict[str, Any]) -> int | None:
    for key, value in extra.items():
        if _CITATION_COLUMNS.fullmatch(fold_field_name(key)):
            if isinstance(value, list):  # MICoL lists the citing papers
                return len(value)
            if count := re.fullmatch(r"\s*(\d{1,9})(\.0+)?\s*", str(value).replace(",", "")):
                return int(count[1])
    return None


def top_venues(papers: pl.DataFrame, count: int, excluded: Sequence[str]) -> list[dict[str, Any]]:
    """The best `count` venues, each with its id, name, h_index, number of papers and "kept".

    Preprint servers and `excluded` venues are not kept. As in MAPLE, they are not replaced by the
    next best. `papers` must have the column "citations".
    """
    descending_citations = pl.col("citations").sort(descending=True)
    ranked = (
        papers.select("citations", pl.col("venue").struct.unnest())
        .drop_nulls("id")
        .group_by("id")
        .agg(
            pl.col("name").drop_nulls().first(),
            h_index=(descending_citations > pl.int_range(pl.len())).sum(),
            papers=pl.len(),
        )
        .sort("h_index", "papers", "id", descending=[True, True, False])
        .to_dicts()
    )
    if len(ranked) > count and not ranked[0]["h_index"]:
        log.warning("No paper of the field is cited, so its venues are ranked by their size.")
    excluded_by_key = {identifiers.venue_key(name): name for name in excluded}
    seen_keys = set()
    for venue in ranked:
        keys = [identifiers.venue_key(venue["id"]), identifiers.venue_key(venue["name"] or "")]
        is_left_out = any(key in excluded_by_key or _PREPRINT_SERVERS.search(key) for key in keys)
        venue["kept"] = not is_left_out
        seen_keys.update(keys)
    if unknown := [name for key, name in excluded_by_key.items() if key not in seen_keys]:
        log.warning("Not among the field's venues, so not excluded: %s", format_examples(unknown))
    return ranked[:count]
