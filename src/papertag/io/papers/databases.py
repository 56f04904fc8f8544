"""What is particular to the tables of Embase, Springer, DSpace, Scopus and OpenAlex.

Where a function takes `keys`, that has the `group_key` of each heading.
"""

from collections.abc import Callable
from typing import Any

from papertag.io.papers import cells, headings, subjects
from papertag.io.papers.headings import ColumnGroup
from papertag.io.tables import Row
from papertag.io.tables.headers import filled_width

# OpenAlex gives the names of labels in columns of their own.
OPENALEX_NAME_COLUMNS = {
    "topics.id": "topics.display_name",
    "primary_topic.id": "primary_topic.display_name",
    "concepts.id": "concepts.display_name",
    "mesh.descriptor_ui": "mesh.descriptor_name",
    "labels.id": "labels.name",
}


def splitters_for(keys: dict[str, str]) -> dict[str, Callable[[str], Any]]:
    """The function that splits the cells under a heading, where an export has its own way."""
    present = set(keys.values())
    is_embase = not present.isdisjoint(["emtree", "pui", "embaseaccessionid", "embaselink"])
    is_springer = present >= {"itemtitle", "itemdoi"}
    splitters: dict[str, Callable[[str], Any]] = {}
    for heading, key in keys.items():
        if headings.dublin_core_field(heading):
            splitters[heading] = cells.split_dspace
        elif key == "emtree":
            splitters[heading] = cells.split_emtree
        elif key == "authorkeywords" and is_embase:
            splitters[heading] = cells.split_at_commas
        elif key == "authors" and is_springer:
            splitters[heading] = cells.split_springer_authors
    return splitters


def dspace_thesauri(keys: dict[str, str]) -> dict[str, ColumnGroup]:
    """DSpace's subject columns by their thesaurus, if any names one, as dc.subject.mesh does."""
    groups: dict[str, ColumnGroup] = {}
    for heading, key in keys.items():
        if key == "dcsubject" and (field := headings.dublin_core_field(heading)):
            code = field.partition(".subject")[2].removeprefix(".")
            if code in ("", "other"):
                code = subjects.UNSPECIFIED
            groups.setdefault(code, []).append(heading)
    return groups if groups.keys() - {subjects.UNSPECIFIED} else {}


def align_scopus_row(row: list[str], header: list[str]) -> list[str]:
    """Each Scopus export has as many "Funding Text" columns as it needs, and ends in the EID.

    So where exports were joined under one header, a row may have more or fewer of those cells.
    """
    if header[-1] != "EID" or filled_width(row) == len(header):
        return row
    filled = row[: filled_width(row)]
    funding = [column for column, name in enumerate(header) if name.startswith("Funding Text")]
    if not funding or not filled[-1].startswith("2-s2.0-"):
        return row
    start, end = funding[0], funding[-1] + 1 + len(filled) - len(header)
    if end < start:
        return row
    texts = filled[start:end] + [""] * len(funding)
    last = len(funding) - 1  # this column takes all the texts that are left
    return [*filled[:start], *texts[:last], " ".join(filter(None, texts[last:])), *filled[end:]]


def openalex_concepts(row: Row) -> list[str]:
    """A score of zero marks a mere ancestor of a concept that was found."""
    concepts = cells.ids(row["concepts.id"], "concepts")
    pairs = cells.pair_up(concepts, _openalex_scalars(row, "concepts.score"))
    return [concept for concept, score in pairs if score not in ("0", "0.0")]


def openalex_label_details(row: Row) -> dict[str, Any]:
    """The `label_names` and the `major_mesh` for a paper's `extra`."""
    names = {}
    for id_column, name_column in OPENALEX_NAME_COLUMNS.items():
        if id_column in row:
            label_ids = cells.parts(row[id_column], id_column)
            for label_id, name in cells.pair_up(
                label_ids, cells.parts(row.get(name_column), id_column)
            ):
                if label_id and name:
                    names[cells.identifier(label_id, id_column)] = name
    details: dict[str, Any] = {"label_names": names} if names else {}
    if flags := _openalex_scalars(row, "mesh.is_major_topic"):
        pairs = cells.pair_up(cells.parts(row.get("mesh.descriptor_ui"), "mesh"), flags)
        major = (label_id for label_id, flag in pairs if label_id and flag == "true")
        details["major_mesh"] = list(dict.fromkeys(major))
    return details


def _openalex_scalars(row: Row, heading: str) -> list[str]:
    """A list of numbers or of flags, as text in lower case."""
    cell = row.get(heading, [])
    values = cell if type(cell) is list else str(cell).split("|")
    return [str(value).lower() for value in values]
