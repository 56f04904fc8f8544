"""Writing a Parquet file of any size from a stream of frames."""

from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from papertag.storage import scratch


def encode_frames(
    frames: Iterable[pl.DataFrame], schema: pl.Schema, group_rows: int | None = None
) -> Iterator[bytes]:
    """The bytes of one file with all the frames, in row groups of `group_rows`.

    Each frame goes to a temporary file, and polars then joins those without holding them.
    """
    no_rows = pl.DataFrame(schema=schema)  # so that there is a part even if there is no frame
    with scratch.temporary_folder() as folder:
        parts = []
        for number, frame in enumerate(chain([no_rows], frames)):
            parts.append(folder / f"{number}.parquet")
            with scratch.explain_write_errors(pl.exceptions.PolarsError):
                frame.write_parquet(parts[-1], compression="lz4")
        whole = folder / "whole"
        with scratch.explain_write_errors(pl.exceptions.PolarsError):
            pl.scan_parquet(parts, glob=False).sink_parquet(whole, row_group_size=group_rows)
        yield from scratch.read_blocks(whole)
