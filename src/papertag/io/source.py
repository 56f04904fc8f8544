"""An input file as an `InputFile`: unzipped, decoded, and with its faults placed by line."""

import codecs
import gzip
import io
import logging
import os
import sys
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO, TypedDict, TypeVar

import filetype
import webencodings

from papertag import progress
from papertag.errors import InputError, Message, Option, PapertagError, format_count

log = logging.getLogger(__name__)

Raw = TypeVar("Raw")
Record = TypeVar("Record")
PathLike = str | os.PathLike[str]

STANDARD_STREAM = "-"
KEPT_RECORD = "original_record"  # where `keep_records` puts a paper's record, in its `extra`
BLOCK_SIZE = 1 << 18  # bytes
MAX_RECORD_SIZE = 32_000_000  # characters
TOO_LARGE = f"a record is longer than the limit of {MAX_RECORD_SIZE:,} characters"

# What messages call the types of file that are no text, by extension.
ARCHIVES = {
    extension: f"a .{extension} archive"
    for extension in ("zip", "tar", "rar", "7z", "bz2", "xz", "zst", "gz")
}
_DOCUMENTS = {
    "pdf": "a PDF",
    "rtf": "a rich text document (.rtf)",
    "doc": "a Word document (.doc)",
    "docx": "a Word document (.docx)",
    "odt": "an OpenDocument text (.odt)",
    "ppt": "a PowerPoint presentation (.ppt)",
    "pptx": "a PowerPoint presentation (.pptx)",
    "xls": "an Excel workbook (.xls)",
    "xlsx": "an Excel workbook (.xlsx)",
    "ods": "an OpenDocument spreadsheet (.ods)",
    "sqlite": "an SQLite database",
}
_FILE_TYPE_BYTES = 8192
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The user's choices for reading files. `read_papers` and `read_vocabulary` describe them."""

    encoding: str | None = None  # None is UTF-8, unless the file states another
    labels: str | None = None  # the field that holds them, if not the format's usual one
    # A table's heading for a field, or several headings whose cells are joined.
    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    skip_bad: bool = False
    keep_records: bool = False  # those of RIS, BibTeX, MARC and DSpace, for `write_tags`
    language: str | None = None  # of a vocabulary's names


class PaperOptions(TypedDict, total=False):
    """The options of `read_papers`, for functions that pass them on as keyword arguments."""

    encoding: str | None
    labels: str | None
    columns: Mapping[str, str | Sequence[str]]
    skip_bad: bool
    keep_records: bool


class InputFile:
    """An open input file, which can be read once: by `lines`, by `chunks` or by `blocks`.

    Attributes:
        path: The file, or None for standard input.
        options: The user's choices.
        head: The start of the text, after any blank space, for recognising the format.
        first_block: The start of the undecoded bytes, for the same purpose.
        blocks: All the undecoded bytes, in blocks of which the last is empty.
        encoding: That of the byte-order mark, or else the user's choice, or else UTF-8.
        file_type: A description such as "a PDF", if the file is known to be no text.
        was_named: Whether the user named the file, and not only a folder that holds it.
        skipped: The number of bad records that `reject` has passed over.
        first_fault: The error of the first of those.
        unused_columns: A table's headings that fill no field of a paper. Its reader sets them.
    """

    def __init__(self, path: Path | None, blocks: Iterator[bytes], options: ReadOptions) -> None:
        self.path = path
        self.options = options
        self.first_block = next(blocks, b"")
        self.blocks = chain([self.first_block], blocks, [b""])
        self.encoding = _choose_encoding(self.first_block, options.encoding)
        self.file_type = _describe_file_type(self.first_block)
        head = self.first_block.decode(self.encoding, "replace").removeprefix(_BYTE_ORDER_MARK)
        self.head = head.lstrip().replace("\r\n", "\n").replace("\r", "\n")
        self.was_named = True
        self.skipped = 0
        self.first_fault: InputError | None = None
        self.unused_columns: list[str] = []

    def chunks(self) -> Iterator[str]:
        """The text, in pieces that may end anywhere. Every line ending becomes a line feed."""
        line = 1
        try:
            for chunk in self._decode():
                line += chunk.count("\n")
                yield chunk
        except UnicodeError as error:
            raise self._decoding_error(error, line) from error

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line's number, counted from 1, and its text without the line ending."""
        number, unfinished = 1, ""
        try:
            for chunk in self._decode():
                lines = chunk.split("\n")
                lines[0] = unfinished + lines[0]
                if len(lines[0]) > MAX_RECORD_SIZE:
                    raise self.error(TOO_LARGE, number)
                if _BYTE_ORDER_MARK in chunk:  # joined files keep their marks
                    lines = [line.removeprefix(_BYTE_ORDER_MARK) for line in lines]
                unfinished = lines.pop()
                yield from enumerate(lines, number)
                number += len(lines)
        except UnicodeError as error:
            raise self._decoding_error(error, number) from error
        if unfinished:
            yield number, unfinished

    def whole_text(self) -> str:
        """All the text of a file that is one record."""
        text = ""
        for chunk in self.chunks():
            text += chunk
            if len(text) > MAX_RECORD_SIZE:
                raise self.error(TOO_LARGE)
        return text

    def error(
        self, cause: str | Message, line: int | None = None, record: int | None = None
    ) -> InputError:
        """An error that names this file, for the caller to raise."""
        return InputError(input_name(self.path), cause, line, record)

    def reject(
        self, cause: str | Message, line: int | None = None, record: int | None = None
    ) -> None:
        """Raise the error of a bad record, or only count it if the user asked to skip those."""
        if not self.options.skip_bad:
            raise self.error(cause, line, record)
        self.skipped += 1
        if self.first_fault is None:
            self.first_fault = self.error(cause, line, record)

    def convert_records(
        self, records: Iterable[tuple[int | None, Raw]], convert: Callable[[Raw], Record]
    ) -> Iterator[Record]:
        """Convert each raw record, and `reject` those for which `convert` raises an error.

        `records` holds pairs of a line number, or None if that is not known, and a raw record.
        """
        for number, (line, raw) in enumerate(records, 1):
            try:
                record = convert(raw)
            except PapertagError as error:
                self.reject(error.message, line, number)
            else:
                yield record

    def made_up_id(self, number: int) -> str:
        """An id for a record that has none. The cleaning step adds a hash of a paper's text."""
        name = self.path.name.removesuffix(".gz") if self.path else "stdin"
        return f"{name}:{number}"

    def made_up_ids(self) -> Iterator[str]:
        """The `made_up_id` of the first record, of the second, and so on."""
        return map(self.made_up_id, count(1))

    def _decode(self) -> Iterator[str]:
        if self.file_type:
            raise self.error(f"this is {self.file_type}, where text is expected")
        characters = codecs.getincrementaldecoder(self.encoding)()
        decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        for position, block in enumerate(self.blocks):
            text = decoder.decode(block, final=not block)
            yield text.removeprefix(_BYTE_ORDER_MARK) if position == 0 else text

    def _decoding_error(self, error: UnicodeError, line: int) -> InputError:
        """`line` is the one on which the block that failed starts."""
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(self.encoding, "replace").count("\n")
        cause = (
            f"this is not {self.encoding} text. Save the file as UTF-8, or name its encoding with ",
            Option("encoding"),
            ", such as cp1252",
        )
        return self.error(cause, line)


def check_input_path(path: PathLike, encoding: str | None) -> Path | None:
    """Check an input's path and encoding. Returns the path, or None for standard input."""
    try:
        b" ".decode("utf-8" if encoding is None else encoding, "replace")
    except (LookupError, ValueError) as error:
        cause = f": there is no text encoding {encoding!r}"
        raise PapertagError(Option("encoding"), cause) from error
    if not isinstance(path, str | os.PathLike):
        raise PapertagError(f"expected the path of a file, not a {type(path).__name__}")
    if os.fspath(path) == STANDARD_STREAM:
        return None
    try:
        os.stat(path)  # noqa: PTH116 (Path("") would be the current folder)
    except FileNotFoundError as error:
        raise InputError(path, "there is no such file or folder") from error
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from error
    return Path(path)


@contextmanager
def open_source(
    path: Path | None, options: ReadOptions, advance: progress.Advance = lambda _: None
) -> Iterator[InputFile]:
    """Open a file, or standard input for None, and at the end report any skipped records.

    `advance` is called with each number of bytes that is read.
    """
    with closing(_read_blocks(path, advance)) as blocks:
        source = InputFile(path, blocks, options)
        yield source
    if source.first_fault:
        # The parts of the message stay separate arguments, since some may be options.
        parts = source.first_fault.message
        template = "Skipped %s. The first was in " + "%s" * len(parts)
        log.warning(template, format_count(source.skipped, "bad record"), *parts)


def reading_task(
    noun: str, files: Sequence[Path | None]
) -> AbstractContextManager[progress.Advance]:
    """A task whose progress is counted in bytes. It has no total if one of the files is a pipe."""
    sizes = [file.stat().st_size for file in files if file and file.is_file()]
    return progress.task(f"Reading {noun}", sum(sizes) if len(sizes) == len(files) else None)


def read_lines(path: PathLike, encoding: str | None) -> list[str]:
    """The lines of a text file that are not blank."""
    with open_source(check_input_path(path, encoding), ReadOptions(encoding=encoding)) as source:
        return [line for _, line in source.lines() if line.strip()]


def input_name(path: Path | None) -> str:
    """What messages call an input."""
    return "standard input" if path is None else str(path)


def _choose_encoding(start: bytes, chosen: str | None) -> str:
    name = chosen or "utf-8"
    codec = codecs.lookup(name)
    if codec.name.startswith("utf-32"):  # whose mark starts as that of UTF-16 does
        return name
    _, encoding = webencodings.decode(start[:4], webencodings.Encoding(name, codec))
    return str(encoding.name)


def _describe_file_type(start: bytes) -> str | None:
    """Such as "a PDF" or "an image (.png)". None for text, and for a type that is not known."""
    start = start[:_FILE_TYPE_BYTES]
    # Some signatures are short enough to start a text: "BM" is a bitmap, but "BMI" is a heading.
    if b"\0" not in start and not start.startswith((b"%PDF-", b"{\\rtf", b"BZh9", b"PK\x03\x04")):
        return None
    file_type = filetype.guess(start)
    if file_type is None:
        return None
    if file_type.mime.startswith("image/"):
        return f"an image (.{file_type.extension})"
    return (_DOCUMENTS | ARCHIVES).get(file_type.extension, f"a .{file_type.extension} file")


def _read_blocks(path: Path | None, advance: progress.Advance) -> Generator[bytes, None, None]:
    try:
        with nullcontext(sys.stdin.buffer) if path is None else path.open("rb") as file:
            stored = _CountingReader(file, advance)
            content = gzip.GzipFile(fileobj=stored, mode="rb") if stored.is_gzip else stored
            while block := content.read(BLOCK_SIZE):
                yield block
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        cause = f"the gzip data is cut short or damaged ({error})"
        raise InputError(input_name(path), cause) from error
    except OSError as error:
        raise InputError(input_name(path), f"cannot be read: {error.strerror}") from error


class _CountingReader(io.RawIOBase):
    """Counts the bytes read, and looks at the first two without seeking, which pipes cannot do."""

    def __init__(self, file: BinaryIO, advance: progress.Advance) -> None:
        self._file = file
        self._advance = advance
        self._peeked = file.read(2)
        self.is_gzip = self._peeked == b"\x1f\x8b"

    def read(self, size: int = -1) -> bytes:
        data = self._peeked + self._file.read(size - len(self._peeked))
        self._peeked = b""
        self._advance(len(data))
        return data
