"""Subject headings, as catalogues and repositories hold them: as a paper's labels, and for tags.

A thesaurus is known by its code in the Library of Congress's list of subject sources, such as
"mesh", and a heading that names none is of the thesaurus "unspecified".
"""

import html
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache
from typing import Any, NamedTuple

from papertag.data.labels import LabelResolver
from papertag.data.suggestions import Tag
from papertag.data.vocabulary import Vocabulary, positions_of
from papertag.errors import format_count
from papertag.io import fields
from papertag.io.papers.keywords import one_line
from papertag.version import __version__

log = logging.getLogger(__name__)

UNSPECIFIED = "unspecified"
MESH_ID = re.compile(r"\bD\d{6,9}")

# A pattern for the ids of each thesaurus.
_ID_PATTERNS = {
    "mesh": r"(?:\(DNLM\)|(?i:mesh):|.*(?:nlm\.nih\.gov|/)(?i:mesh)/(?:\d{4}/)?)?D\d{6}(?:\d{3})?$",
    "lcsh": r".*id\.loc\.gov/authorities/subjects/|(?:\(DLC\))?sh ?\d{8,10}$",
    "cyac": r".*id\.loc\.gov/authorities/childrensSubjects/",
    "lcgft": r".*id\.loc\.gov/authorities/genreForms/",
    "fast": r".*id\.worldcat\.org/fast/|(?:\(OCoLC\))?fst\d{8}$",
    "gnd": r".*d-nb\.info/gnd/|\(DE-588\)|(?i:gnd):",
    "stw": r".*zbw\.eu/stw/|\(DE-STW\)",
    "yso": r".*yso\.fi/onto/yso/",
    "agrovoc": r".*aims\.fao\.org/aos/agrovoc/",
    "nal": r".*lod\.nal\.usda\.gov/nalt/",
    "aat": r".*vocab\.getty\.edu/aat/",
    "homoit": r".*homosaurus\.org/",
    "psh": r".*psh\.(?:techlib|ntkcz)\.cz/",
    "sao": r".*id\.kb\.se/term/sao/",
    "thesoz": r".*lod\.gesis\.org/thesoz/",
    "unescot": r".*vocabularies\.unesco\.org/thesaurus/",
    "wikidata": r".*wikidata\.org/(?:entity|wiki)/",
}
_THESAURUS_OF_ID = re.compile("|".join(f"(?P<{code}>{ids})" for code, ids in _ID_PATTERNS.items()))
# DataCite's schemes are free text.
_SCHEME_NAMES = {
    "mesh": r"medical subject headings|\bmesh\b",
    "lcsh": r"library of congress subject|\blcsh\b",
    "ddc": r"dewey|\bddc\b",
    "fos": r"fields of science and technology",
    UNSPECIFIED: r"^(?:other|unknown|none|)$",
}
_KEYWORD_SCHEME = re.compile(r"(?i)key.?words?|uncontrolled|free|author")


class Heading(NamedTuple):
    """A controlled heading in a record."""

    ids: list[str]  # the most widely known one first
    name: str
    thesaurus: str


def thesaurus_of_id(label_id: str) -> str | None:
    """The code of the thesaurus that an id or URI belongs to, if it shows.

    >>> [thesaurus_of_id(key) for key in ("D008175", "http://zbw.eu/stw/descriptor/1-2", "17")]
    ['mesh', 'stw', None]
    """
    match = _THESAURUS_OF_ID.match(label_id)
    return match.lastgroup if match else None


def thesaurus_of_all(vocabulary: Vocabulary) -> str | None:
    """The code of the thesaurus that most of a vocabulary's ids belong to."""
    [(code, _)] = Counter(map(thesaurus_of_id, positions_of(vocabulary))).most_common(1)
    return code


def written_heading(name: str, scheme: str | None, identifier: str | None) -> Heading | None:
    """The heading for a subject that has a scheme or an id. Any other is a free keyword."""
    scheme = (scheme or "").strip().lower()
    identifier = (identifier or "").strip()
    if not identifier and (not scheme or _KEYWORD_SCHEME.match(scheme)):
        return None
    known = (code for code, names in _SCHEME_NAMES.items() if re.search(names, scheme))
    of_uri = thesaurus_of_id(scheme.rstrip("/") + "/")  # a scheme may be the start of its URIs
    thesaurus = thesaurus_of_id(identifier) or of_uri or next(known, scheme)
    if thesaurus == "mesh" and (descriptor := MESH_ID.search(identifier)):
        identifier = descriptor[0]  # as from PubMed
    return Heading([identifier] if identifier else [], name, thesaurus)


def as_labels(
    by_people: Iterable[Heading], by_machine: Iterable[Heading] = ()
) -> tuple[list[str] | None, dict[str, Any]]:
    """A paper's labels, each by its id if it has one, and the entries of `extra` that go with them.

    What only a machine assigned is no label, since it is not known to be true.
    """
    names: dict[str, str] = {}
    label_by_id: dict[str, str] = {}

    def label_of(heading: Heading) -> str:
        """MARC's fields 650 and 689 often repeat a heading, with only some ids in common."""
        earlier_labels = (label_by_id[key] for key in heading.ids if key in label_by_id)
        label = next(earlier_labels, heading.ids[0] if heading.ids else heading.name)
        label_by_id.update(dict.fromkeys(heading.ids, label))
        if heading.name and heading.name != label:
            names.setdefault(label, heading.name)
        return label

    labels: dict[str, None] = {}  # as an ordered set
    thesauri: dict[str, dict[str, None]] = {}
    for heading in by_people:
        if label := label_of(heading):
            labels[label] = None
            thesauri.setdefault(heading.thesaurus, {})[label] = None
    machine_labels = dict.fromkeys(map(label_of, by_machine))
    return list(labels) or None, fields.non_empty(
        machine_subjects=[label for label in machine_labels if label not in labels],
        thesauri={code: list(members) for code, members in thesauri.items()},
        label_names=names,
    )


# Tags as headings

_REVIEW = "review"  # the source of the evidence that a person accepted a tag


class Subject(NamedTuple):
    """A label, as it is to be written."""

    id: str
    name: str
    thesaurus: str | None


def report_additions(added: int, offered: int, output_name: str) -> None:
    """Say how many of the tags were new to the records of one output. Triage writes two."""
    count = format_count(added, "subject")
    if offered > added:
        others = format_count(offered - added, "other tag")
        log.info("Added %s in %s. Its records had %s already.", count, output_name, others)
    elif added:
        log.info("Added %s in %s.", count, output_name)


def was_reviewed(tag: Tag) -> bool:
    return any(evidence.source == _REVIEW for evidence in tag.evidence or ())


class SubjectMatcher:
    """Makes subjects of tags, and recognises them among the headings that a record has.

    With a vocabulary, it recognises them under other ids, synonyms and translations too.
    """

    def __init__(self, vocabulary: Vocabulary | None, thesaurus: str | None) -> None:
        self._vocabulary = vocabulary
        self._thesaurus = thesaurus
        self._resolver = None if vocabulary is None else LabelResolver(vocabulary)
        self.subject = cache(self._subject)

    def rejected(self, written: Sequence[str]) -> list[Subject]:
        """The subjects for a paper's rejected labels."""
        vocabulary = self._vocabulary
        return [
            self.subject(key, key) for key in written if vocabulary is None or key in vocabulary
        ]

    def find(self, subjects: Sequence[Subject], headings: Iterable[Heading]) -> set[Subject]:
        """The subjects that are among the headings, with or without subdivisions.

        The same name in two thesauri is two headings, as cataloguers count them.
        """
        found = set()
        for heading in headings:
            names = {_comparable(heading.name), _comparable(heading.name.partition(" -- ")[0])}
            positions = self._positions([*heading.ids, heading.name])
            for subject in subjects:
                is_named = _comparable(subject.name) in names or self._is_at(subject, positions)
                if _has_id(heading, subject) or (is_named and _may_be_of(heading, subject)):
                    found.add(subject)
        return found

    def _subject(self, label_id: str, shown_name: str) -> Subject:
        name = shown_name or label_id
        if self._vocabulary is not None and label_id in self._vocabulary:
            name = self._vocabulary[label_id].name  # without what tells it from its namesakes
        return Subject(label_id, one_line(name), self._thesaurus or thesaurus_of_id(label_id))

    def _positions(self, spellings: list[str]) -> set[int]:
        resolver = self._resolver
        if resolver is None:
            return set()
        return {position for text in spellings if text for position in resolver.matches(text)}

    def _is_at(self, subject: Subject, positions: set[int]) -> bool:
        vocabulary = self._vocabulary
        return vocabulary is not None and positions_of(vocabulary).get(subject.id) in positions


def _has_id(heading: Heading, subject: Subject) -> bool:
    """Within one thesaurus, "(DNLM)D1" and a URI that ends in "/D1" are the same id."""
    if subject.id in heading.ids:
        return True
    numbers = {re.split(r"[/):]", written)[-1] for written in heading.ids} - {""}
    return heading.thesaurus == subject.thesaurus and re.split(r"[/):]", subject.id)[-1] in numbers


def _may_be_of(heading: Heading, subject: Subject) -> bool:
    if subject.thesaurus is None or heading.thesaurus in (UNSPECIFIED, "local"):
        return True
    return heading.thesaurus == subject.thesaurus.partition("/")[0].lower()


def _comparable(name: str) -> str:
    plain = html.unescape(name)  # a character that the record's encoding lacks is a reference
    folded = unicodedata.normalize("NFKC", plain).casefold().replace("--", " -- ")
    return " ".join(folded.split()).rstrip(" .,;:/=")


# DSpace has no provenance for a value, so a note on the item names the subjects that papertag
# added. Its field is in every DSpace, and unlike dc.description.provenance it is in exports.

PROVENANCE_FIELD = "dcterms.provenance"
SUBJECT_FIELD = re.compile(
    r"(?i)\.(?:subject|keyword|topic|tag)"
)  # to search for in a field's name
_NOTE_START = "Subjects assigned automatically by papertag "


def provenance_note(names: Iterable[str]) -> str:
    return f"{_NOTE_START}{__version__} on {date.today()}: {'; '.join(names)}"


def is_in_notes(name: str, notes: Iterable[str]) -> bool:
    """Whether a `provenance_note` among the notes names a subject."""
    lists = (note.partition(": ")[2] for note in notes if note.lstrip().startswith(_NOTE_START))
    return any(f"; {name.strip()};" in f"; {listed.strip()};" for listed in lists)


def without_machine_subjects(row: dict[str, Any]) -> dict[str, Any]:
    """A row of a table, without the values that its provenance notes name as papertag's."""
    notes = [
        note
        for heading, cell in row.items()
        if heading.startswith(PROVENANCE_FIELD) and type(cell) is str
        for note in cell.split("||")
    ]
    if not notes:
        return row
    cleaned = dict(row)
    for heading, cell in row.items():
        if SUBJECT_FIELD.search(heading) and type(cell) is str:
            values = cell.split("||")
            kept = [value for value in values if not is_in_notes(value.partition("::")[0], notes)]
            cleaned[heading] = "||".join(kept)
    return {heading: cell for heading, cell in cleaned.items() if cell != ""}
