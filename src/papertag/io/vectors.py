"""Files of vectors: those of papers, which are written, and those of words, which are read."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import IO, NamedTuple
from zipfile import ZipFile, ZipInfo

import numpy as np
import orjson
import polars as pl

from papertag.errors import PapertagError
from papertag.io import json_records
from papertag.io.source import (
    InputFile,
    PathLike,
    ReadOptions,
    check_input_path,
    open_source,
)
from papertag.io.tables.parquet_writing import encode_frames
from papertag.io.writing import CountedRecords, check_output_path, extension_of, output_file, save
from papertag.storage import scratch
from papertag.storage.atomic import is_pipe_or_device

UNREADABLE = "no title or abstract that the encoder can read"

_PARQUET_GROUP_ROWS = 8192  # the usual group would take hundreds of megabytes
_WORDS_PER_BATCH = 4096


class Vectors(NamedTuple):
    """The vectors of a batch of papers. A paper that could not be read has zeros."""

    ids: list[str]
    rows: np.ndarray  # float32 [papers, width]


_Writer = Callable[[Iterable[Vectors], int], Iterator[bytes]]


def write_vectors(batches: Iterable[Vectors], width: int, path: PathLike | None) -> int:
    """Like `write_papers`, for vectors of `width` numbers. Returns the number of papers."""
    papers = 0

    def counted_batches() -> Iterator[Vectors]:
        nonlocal papers
        for batch in batches:
            papers += len(batch.ids)
            yield batch

    target = check_output_path(path)
    encode = find_vector_writer(target)
    tally = CountedRecords(counted_batches(), lambda batch: batch.rows.any())
    save(encode(tally, width), target, "vectors", tally.is_empty)
    return papers


def find_vector_writer(path: PathLike | None) -> _Writer:
    """The function that encodes vectors for a file of this name.

    It refuses a name that stands for no format, so call it before long work too.
    """
    target = output_file(path)
    if target is None:
        return _encode_json_lines
    extension = extension_of(target)
    if extension not in WRITERS:
        if is_pipe_or_device(target):
            return _encode_json_lines
        names = " or ".join(WRITERS)
        raise PapertagError(f"cannot write vectors to {target}: the name must end in {names}")
    if target.suffix.lower() == ".gz" and WRITERS[extension] is not _encode_json_lines:
        cause = f"programs that read {extension} do not expect gzip, so leave out the .gz"
        raise PapertagError(f"cannot write {target}: {cause}")
    return WRITERS[extension]


def _encode_json_lines(batches: Iterable[Vectors], width: int) -> Iterator[bytes]:
    for ids, rows in batches:
        for paper_id, vector in zip(ids, np.ascontiguousarray(rows), strict=True):
            record = {"id": paper_id, "vector": vector}
            if not vector.any():
                record["reason"] = f"the paper has {UNREADABLE}"
            yield json_records.encode_json_line(record)


def _encode_parquet(batches: Iterable[Vectors], width: int) -> Iterator[bytes]:
    schema = pl.Schema({"id": pl.String(), "vector": pl.Array(pl.Float32, width)})
    frames = (pl.DataFrame({"id": ids, "vector": rows}, schema) for ids, rows in batches)
    return encode_frames(frames, schema, _PARQUET_GROUP_ROWS)


def _encode_npz(batches: Iterable[Vectors], width: int) -> Iterator[bytes]:
    """An array's header gives its shape, so the content waits on disk until that is known."""
    papers, longest_id = 0, 1
    with scratch.temporary_folder() as folder:
        ids_path, rows_path, whole = folder / "ids", folder / "rows", folder / "whole"
        with ids_path.open("wb") as ids_file, rows_path.open("wb") as rows_file:
            for ids, rows in batches:
                papers += len(ids)
                longest_id = max([longest_id, *map(len, ids)])
                ids_file.write(orjson.dumps(ids, option=orjson.OPT_APPEND_NEWLINE))
                rows_file.write(rows.astype("<f4").tobytes())
        id_type = f"<U{longest_id}"
        with ZipFile(whole, "w") as archive:
            with (
                _open_array(archive, "ids", id_type, (papers,)) as array,
                ids_path.open("rb") as lines,
            ):
                array.writelines(np.array(orjson.loads(line), id_type).tobytes() for line in lines)
            with _open_array(archive, "vectors", "<f4", (papers, width)) as array:
                array.writelines(scratch.read_blocks(rows_path))
        rows_path.unlink()
        yield from scratch.read_blocks(whole)


def _open_array(archive: ZipFile, name: str, dtype: str, shape: tuple[int, ...]) -> IO[bytes]:
    """A new .npy member of the archive, with its header written."""
    # With ZipInfo's own fixed date, the same content gives the same bytes.
    file = archive.open(ZipInfo(f"{name}.npy"), "w", force_zip64=True)
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file


WRITERS: dict[str, _Writer] = {
    ".jsonl": _encode_json_lines,
    ".ndjson": _encode_json_lines,
    ".parquet": _encode_parquet,
    ".npz": _encode_npz,
}


def read_vectors(path: PathLike, width: int) -> Iterator[tuple[list[str], np.ndarray]]:
    """Batches of words and their vectors, float32 [words, width], from GloVe or word2vec text."""
    with open_source(check_input_path(path, encoding=None), ReadOptions()) as source:
        rows = _word_vectors(source, width)
        while batch := list(islice(rows, _WORDS_PER_BATCH)):
            yield [word for word, _ in batch], np.stack([vector for _, vector in batch])


def _word_vectors(source: InputFile, width: int) -> Iterator[tuple[str, np.ndarray]]:
    is_first = True
    for number, line in source.lines():
        cells = line.replace("\t", " ").rstrip().split(" ")
        is_word2vec_header = is_first and len(cells) == 2 and "".join(cells).isdecimal()
        if cells == [""] or is_word2vec_header:
            continue
        # Later words may hold spaces, as some of GloVe's own do.
        if len(cells) <= width or (is_first and len(cells) > width + 1):
            cause = f"this vector has {len(cells) - 1} values, and the setting width is {width}"
            raise source.error(cause, number)
        try:
            vector = np.asarray_chkfinite(cells[-width:], np.float32)
        except ValueError as error:
            raise source.error(f"a vector must hold finite numbers ({error})", number) from error
        is_first = False
        yield " ".join(cells[:-width]), vector
