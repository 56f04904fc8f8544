"""From papers, vocabularies and tags to files, in the format that the extension names."""

import gzip
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Generic, TypeVar

from papertag.data.corpus import Paper
from papertag.data.suggestions import Suggestions, TaggedPaper
from papertag.data.vocabulary import Vocabulary
from papertag.errors import Option, PapertagError
from papertag.io import formats
from papertag.io.inputs import PapersLike, TagsLike, as_papers, as_tagged_papers
from papertag.io.source import STANDARD_STREAM, PathLike
from papertag.io.tags.options import Pairs, WriteOptions
from papertag.storage.atomic import check_writable, is_pipe_or_device, replacing
from papertag.storage.file_kinds import FileKind

Record = TypeVar("Record")

_COMPRESSED_EXTENSIONS = (".xlsx", ".parquet")


class CountedRecords(Generic[Record]):
    """Passes records on, counts them, and notes whether any of them holds a result."""

    def __init__(self, records: Iterable[Record], has_result: Callable[[Record], object]) -> None:
        self._records = records
        self._has_result = has_result
        self._found_result = False
        self.count = 0

    def __iter__(self) -> Iterator[Record]:
        for record in self._records:
            self.count += 1
            if not self._found_result and self._has_result(record):
                self._found_result = True
            yield record

    def is_empty(self) -> bool:
        """Whether none of the records so far has held a result."""
        return not self._found_result


def write_papers(papers: PapersLike, path: PathLike | None) -> int:
    """Write papers as JSON lines, one at a time, and return their number.

    A file is replaced only once all is written, only if it holds papers too, and not by papers of
    which none has a title or an abstract.

    Args:
        papers: Strings, dicts, `Paper` objects, a `Corpus` or a DataFrame.
        path: A name that ends in .jsonl or .ndjson, with .gz after it to compress. None or "-" is
            standard output.

    Example:
        >>> papertag.write_papers([{"id": "1", "title": "Gout in men"}], "papers.jsonl")
        1
    """
    records = CountedRecords(
        as_papers(papers), lambda paper: paper.title or paper.abstract or paper.body
    )
    target = check_output_path(path)
    encode = find_writer("papers", target)
    save(encode(iter(records)), target, "papers", records.is_empty)
    return records.count


def write_tags(
    tagged: TagsLike,
    path: PathLike | None,
    *,
    papers: PapersLike | None = None,
    vocabulary: Vocabulary | None = None,
    prefix: str | None = None,
    thesaurus: str | None = None,
    subject_field: str | None = None,
    agency: str | None = None,
    dspace: bool = False,
) -> int:
    """Write each paper's tags, one paper at a time, and return the number of papers.

    A file is replaced only once all is written, only if it holds tags too, and not if no paper has
    any.

    Args:
        tagged: `Suggestions`, `TaggedPaper` objects, the batches of `Model.stream`, or a DataFrame
            of tags.
        path: A name that ends in .jsonl, .ndjson, .csv, .tsv, .xlsx, .parquet, .ris or .bib, or for
            MARC in .mrc or .xml. Text is compressed if .gz follows. None or "-" is standard
            output, as JSON lines.
        papers: The papers that were tagged, in the same order. RIS and BibTeX need them, since
            they hold tags as the keywords of whole records. Papers that were read from the same
            format with `keep_records=True` keep the rest of their records as it was. MARC and
            DSpace's CSV are written only from such papers.
        vocabulary: The labels that the tags stand for, by which MARC and DSpace's CSV recognise a
            heading that a record has under another name. By default it is that of `Suggestions`.
        prefix: For RIS and BibTeX, a text to put before each new keyword, such as "auto:".
        thesaurus: For MARC and DSpace, the vocabulary's source code, such as "mesh" or "local".
            By default it is inferred from each tag's id.
        subject_field: The field that takes the tags, such as "690" in MARC or "dc.subject[en]" in
            DSpace. By default it is the usual one for the vocabulary.
        agency: Your library's MARC organization code, for the provenance of each heading.
        dspace: Whether to write the papers' DSpace export again, as a CSV for its batch import.

    Example:
        >>> tagged = [papertag.TaggedPaper("1", [papertag.Tag("D006073", "Gout", 0.9)])]
        >>> papertag.write_tags(tagged, "suggested.csv")
        1
    """
    if vocabulary is None and isinstance(tagged, Suggestions):
        vocabulary = tagged.vocabulary
    options = WriteOptions(
        vocabulary=vocabulary,
        prefix=prefix,
        thesaurus=thesaurus,
        subject_field=subject_field,
        agency=agency,
        dspace=dspace,
    )
    tagged_papers = as_tagged_papers(tagged)
    if papers is not None:
        return write_pairs(_pair(as_papers(papers), tagged_papers), path, options)
    if holds_papers(path, options):
        raise PapertagError(f"cannot write {path} from tags alone: pass papers= as well")
    return write_pairs(((None, tags) for tags in tagged_papers), path, options)


def write_pairs(
    pairs: Pairs, path: PathLike | None, options: WriteOptions, *, may_be_empty: bool = False
) -> int:
    """As `write_tags`, for papers that are paired with their tags already.

    With `may_be_empty`, an earlier output is replaced even if no paper has a tag.
    """
    target = check_output_path(path)
    encode = find_writer("tags", target, options)
    if holds_papers(path, options):
        records = CountedRecords(pairs, lambda pair: pair[1].likely_tags)
    else:
        records = CountedRecords(pairs, lambda pair: pair[1].tags)
    if target:
        options = replace(options, output_name=str(target))
    pieces = encode(iter(records), options)
    save(pieces, target, "tags", lambda: records.is_empty() and not may_be_empty)
    return records.count


def write_vocabulary(vocabulary: Vocabulary, path: PathLike | None) -> None:
    """Write a vocabulary as a table that `read_vocabulary` reads back.

    A file is replaced only once all is written, only if it holds a vocabulary too, and not by an
    empty vocabulary.

    Args:
        vocabulary: The labels to write.
        path: A name that ends in .tsv, with .gz after it to compress. None or "-" is standard
            output.

    Example:
        >>> vocabulary = papertag.Vocabulary([papertag.Label("D006073", "Gout")])
        >>> papertag.write_vocabulary(vocabulary, "vocab.tsv")
        >>> len(papertag.read_vocabulary("vocab.tsv"))
        1
    """
    target = check_output_path(path)
    encode = find_writer("labels", target)
    save(encode(vocabulary), target, "vocabulary", lambda: not len(vocabulary))


def holds_papers(path: PathLike | None, options: WriteOptions | None = None) -> bool:
    """Whether a file of tags with this name has whole records in it."""
    if chosen := _chosen_format(options):
        return chosen.holds_papers
    file_format = formats.writers("tags").get(extension_of(path))
    return file_format is not None and file_format.holds_papers


def check_output_path(path: PathLike | None) -> Path | None:
    """Check that an output can be written. Returns its path, or None for standard output."""
    if target := output_file(path):
        check_writable(target)
    return target


def output_file(path: PathLike | None) -> Path | None:
    """An output's path, or None for standard output."""
    return None if path is None or os.fspath(path) == STANDARD_STREAM else Path(path)


def extension_of(path: PathLike | None) -> str:
    """A file's extension in lower case, before any .gz."""
    name = Path(path or "").name.lower()
    return Path(name.removesuffix(".gz")).suffix


def output_extension(target: Path | None, extensions: Sequence[str], content: str = "") -> str:
    """Which of the extensions an output's name has. A name with none of them is refused.

    Standard output takes the first, as does a pipe or a device whose name has none. `content` is
    what the error calls the records, such as "hits".
    """
    extension = extension_of(target)
    if target and extension in extensions:
        if extension in _COMPRESSED_EXTENSIONS and target.suffix.lower() == ".gz":
            raise PapertagError(
                f"cannot write {target}: {extension} is compressed already, so leave out the .gz"
            )
        return extension
    if target is None or is_pipe_or_device(target):
        return extensions[0]
    output = f"{content} to {target}" if content else target
    cause = f"the name must end in {' or '.join(extensions)}"
    if not set(extensions).issubset(_COMPRESSED_EXTENSIONS):
        cause += ", with .gz after it to compress"
    raise PapertagError(f"cannot write {output}: {cause}")


def find_writer(
    kind: str, target: Path | None, options: WriteOptions | None = None
) -> Callable[..., Iterator[bytes]]:
    """The function that encodes "papers", "labels" or "tags" for a file of this name.

    It refuses a name that stands for no format, so call it before long work too.
    """
    chosen = _chosen_format(options)
    writers = dict.fromkeys(chosen.writers, chosen) if chosen else formats.writers(kind)
    extension = output_extension(target, list(writers), chosen.name if chosen else kind)
    if options:
        _refuse_unused_options(options, writers[extension])
    return formats.load(writers[extension].writers[extension])


def save(
    pieces: Iterable[bytes],
    target: Path | None,
    kind: FileKind,
    is_empty: Callable[[], bool] = lambda: False,
) -> None:
    """Write bytes to a file as `replacing` does, or to standard output for None.

    A name that ends in .gz is compressed. `is_empty` is asked once all the pieces are written.
    """
    if target is None:
        _print(pieces)
        return
    with replacing(target, kind, is_empty) as file:
        if target.suffix.lower() != ".gz":
            file.writelines(pieces)
            return
        # With no name or time inside, the same content gives the same bytes.
        with gzip.GzipFile("", "wb", compresslevel=6, fileobj=file, mtime=0) as compressed:
            compressed.writelines(pieces)


def _chosen_format(options: WriteOptions | None) -> formats.Format | None:
    """The format of tags that an option asks for, where an extension cannot tell it."""
    chosen = [
        file_format
        for file_format in formats.FORMATS["tags"]
        if options and file_format.chosen_by and getattr(options, file_format.chosen_by)
    ]
    if len(chosen) > 1:
        first, second, *_ = (Option(file_format.chosen_by) for file_format in chosen)
        raise PapertagError(first, " and ", second, " ask for different files. Give one of them")
    return chosen[0] if chosen else None


def _refuse_unused_options(options: WriteOptions, file_format: formats.Format) -> None:
    users: dict[str, list[str]] = {}  # the names of the formats that use each option
    for other_format in formats.FORMATS["tags"]:
        for name in other_format.write_options:
            users.setdefault(name, []).append(other_format.name)
    for name, format_names in users.items():
        if getattr(options, name) is not None and name not in file_format.write_options:
            raise PapertagError(Option(name), f" applies only to {' or '.join(format_names)}")


def _pair(
    papers: Iterable[Paper], tagged: Iterable[TaggedPaper]
) -> Iterator[tuple[Paper, TaggedPaper]]:
    for number, (tags, paper) in enumerate(zip_longest(tagged, papers), 1):
        if paper is None or tags is None or paper.id != tags.id:
            in_papers = "missing" if paper is None else repr(paper.id)
            in_tags = "missing" if tags is None else repr(tags.id)
            raise PapertagError(
                "the papers and their tags must be in the same order, "
                f"but number {number} is {in_papers} in the papers and {in_tags} in the tags"
            )
        yield paper, tags


def _print(pieces: Iterable[bytes]) -> None:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.writelines(pieces)  # UTF-8, whatever the console's encoding
    else:  # a notebook
        sys.stdout.writelines(piece.decode() for piece in pieces)
    sys.stdout.flush()
