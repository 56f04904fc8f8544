"""Vocabularies that show their hierarchy by layout: a column for each level, or indented names."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from statistics import median

from papertag.data.vocabulary import Label
from papertag.errors import PapertagError
from papertag.io.source import InputFile
from papertag.io.tables import delimited

NamePath = tuple[str, ...]  # the names from a top label down to one label

NAME_HEADING = re.compile(r"(?i)(?:name|label|term|subject|topic|keyword|heading|descriptor)s?")
# Under each parent, such a name is another label. Any other repeated name is one label.
_RESIDUAL_NAME = re.compile(r"(?i)general|others?|miscellaneous|misc\.?|none of the above")
_START_OF_OTHER_FORMAT = re.compile(r"[{<@%]|\[\s*[\[{\"\]\d]|[A-Z][A-Z\d ]{1,3} ?- |FN |#\*")
_SEVERAL_CELLS = re.compile(r"\S *(?:[\t;]|,(?! )).*[^\s,;]")
_MAX_NAME_LENGTH = 500
_MAX_MEDIAN_LENGTH = 100
_MAX_LEVELS = 100
_LINES_SAMPLED = 200


def is_name_list(source: InputFile) -> bool:
    """Whether a text has short lines that are neither a table's rows nor another format's."""
    sample = source.head.split("\n", _LINES_SAMPLED)[:_LINES_SAMPLED]
    lines = [line for line in sample if line.strip()]
    if not lines or "\0" in source.head or _START_OF_OTHER_FORMAT.match(lines[0]):
        return False
    lengths = list(map(len, lines))
    if max(lengths) > _MAX_NAME_LENGTH or median(lengths) > _MAX_MEDIAN_LENGTH:
        return False
    # Nothing in quotes separates.
    masked = [delimited.QUOTED_CELL.sub("x", line).strip() for line in lines]
    if any("\t" in line for line in masked):
        return False
    is_csv = source.path is not None and ".csv" in map(str.lower, source.path.suffixes)
    rows = [line for line in masked if _SEVERAL_CELLS.search(line) or (is_csv and ", " in line)]
    return 2 * len(rows) <= len(lines)


def read_labels(source: InputFile) -> Iterator[Label]:
    """One name a line, which is also the id. A name that is indented belongs to the one above."""
    return build_hierarchy((path, Label("")) for path in _indented_paths(source))


def build_hierarchy(rows: Iterable[tuple[NamePath, Label]]) -> Iterator[Label]:
    """Give each row's label its name and parent from its path, and add parents that have no row.

    A label whose id is empty gets its name as one. If a label has several rows, the first counts.
    """
    unified_rows = list(_unify_spellings(rows))
    given_ids = {path: label.id for path, label in unified_rows if label.id}
    labels: dict[str, Label] = {}
    ids_with_row: set[str] = set()
    links: set[tuple[str, str]] = set()
    for path, row_label in unified_rows:
        parent_id = None
        for depth, name in enumerate(path, 1):
            is_last = depth == len(path)
            if is_last and row_label.id:
                label_id = row_label.id
            else:
                label_id = given_ids.get(path[:depth]) or _default_id(path[:depth])
            label = labels.get(label_id)
            if label is None:
                label = labels[label_id] = Label(label_id, name, parents=[])
            elif label.name != name:
                raise PapertagError(f"label ids must be unique, but these repeat: {label_id!r}")
            if is_last and label_id not in ids_with_row:
                # The row's label has the other fields, so it replaces the bare one.
                ids_with_row.add(label_id)
                row_label.id, row_label.name = label_id, name
                row_label.parents = [*label.parents, *row_label.parents]
                label = labels[label_id] = row_label
            if parent_id is not None and (label_id, parent_id) not in links:
                links.add((label_id, parent_id))
                label.parents = [*label.parents, parent_id]
            parent_id = label_id
    return iter(labels.values())


def _unify_spellings(rows: Iterable[tuple[NamePath, Label]]) -> Iterator[tuple[NamePath, Label]]:
    """A parent is typed again in each row, so its first spelling stands for the others."""
    spellings: dict[tuple[NamePath, str], str] = {}
    for typed_path, label in rows:
        path: NamePath = ()
        for depth, typed_name in enumerate(typed_path, 1):
            name = unicodedata.normalize("NFC", typed_name)
            folded = " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")
            first_spelling = spellings.setdefault((path, folded), name)
            path += (name if depth == len(typed_path) else first_spelling,)
        yield path, label


def _default_id(path: NamePath) -> str:
    """The name, or the whole path where the name alone would stand for several labels."""
    *ancestors, name = path
    return " > ".join(path) if name in ancestors or _RESIDUAL_NAME.fullmatch(name) else name


def _indented_paths(source: InputFile) -> Iterator[NamePath]:
    stack: list[tuple[int, str]] = []  # the indent and the name of each label on the path
    for position, (number, line, name) in enumerate(_named_lines(source)):
        if position == 0 and NAME_HEADING.fullmatch(name):
            continue
        if "\t" in name or len(name) > _MAX_NAME_LENGTH:
            raise source.error(f"expected one name on the line, not {name[:80]!r}", number)
        margin = line[: len(line) - len(line.lstrip())]
        indent = len(margin.expandtabs(4)) // 2  # one space is a slip, and no indent
        while stack and stack[-1][0] >= indent:
            stack.pop()
        stack.append((indent, name))
        if len(stack) > _MAX_LEVELS:
            raise source.error(f"names are indented by more than {_MAX_LEVELS} levels", number)
        yield tuple(name for _, name in stack)


def _named_lines(source: InputFile) -> Iterator[tuple[int, str, str]]:
    """Each line's number, text and name, less the quotes and empty cells of a spreadsheet."""
    for number, line in source.lines():
        if name := delimited.unquote(line.strip().rstrip(",;\t ")).strip():
            yield number, line, name
