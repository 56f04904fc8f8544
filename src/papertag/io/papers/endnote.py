"""EndNote's XML, and its tagged text (.enw), which Google Scholar and many publishers give too.

The XML is read into the tags of the text, so that both give the same paper.
"""

import re
from collections.abc import Iterator

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.io import fields, xml_records
from papertag.io.papers import keywords, tagged_text
from papertag.io.papers.tagged_text import TagValues
from papertag.io.source import MAX_RECORD_SIZE, TOO_LARGE, InputFile
from papertag.io.xml_records import Element

_TAGGED_LINE = re.compile(r"%([0-9A-Z!#$&()*+/<=>?@\[\]^~])(?:[ \t](.*)|$)")
_TYPE = "0"
_NUMBER = "number"  # of the record in its library, which only the XML has
_TAG_OF_PATH = {
    "rec-number": _NUMBER,
    "contributors/authors/author": "A",
    "titles/title": "T",
    "titles/secondary-title": "B",
    "periodical/full-title": "J",
    "dates/year": "D",
    "dates/pub-dates/date": "8",
    "abstract": "X",
    "electronic-resource-num": "R",
    "isbn": "@",
    "language": "G",
    "volume": "V",
    "number": "N",
    "pages": "P",
    "publisher": "I",
    "accession-num": "M",
    "urls/related-urls/url": "U",
    "urls/web-urls/url": "U",
}
_EXTRA_NAMES = {
    _TYPE: "type",
    "V": "volume",
    "N": "issue",
    "P": "pages",
    "I": "publisher",
    "M": "accession_number",
}


def read_text(source: InputFile) -> Iterator[Paper]:
    made_up_ids = source.made_up_ids()
    records = _text_records(source)
    return source.convert_records(records, lambda values: _paper(values, next(made_up_ids)))


def read_xml(source: InputFile) -> Iterator[Paper]:
    made_up_ids = source.made_up_ids()
    elements = xml_records.read_elements(source, ["record"])
    records = ((element.sourceline, _xml_values(element)) for element in elements)
    return source.convert_records(records, lambda values: _paper(values, next(made_up_ids)))


def _text_records(source: InputFile) -> Iterator[tuple[int, TagValues]]:
    """Each record after its line number. A line with no tag is one more value of the tag above it.

    An abstract may have blank lines, so one ends only a record that does not start with its type.
    """
    values, first_tag, latest_tag = TagValues(), "", ""
    first_line = size = 0
    follows_blank = False
    for number, line in source.lines():
        tagged = _TAGGED_LINE.match(line.lstrip())
        if tagged:
            latest_tag = tagged[1]
            starts_record = latest_tag == _TYPE and (first_tag == _TYPE or _TYPE in values)
            if first_line and (starts_record or (follows_blank and first_tag != _TYPE)):
                yield first_line, values
                values, first_line, size = TagValues(), 0, 0
            if not first_line:
                first_line, first_tag = number, latest_tag
        if first_line:
            values.add(latest_tag, tagged[2] or "" if tagged else line)
            size += len(line) + 1
            if size > MAX_RECORD_SIZE:
                raise source.error(TOO_LARGE, first_line)
        follows_blank = not line.strip()
    if first_line:
        yield first_line, values


def _xml_values(record: Element) -> TagValues:
    values = TagValues()
    for path, tag in _TAG_OF_PATH.items():
        for element in record.iterfind(path):
            values.add(tag, xml_records.text(element))
    for element in record.iterfind("keywords/keyword"):
        # EndNote's own line break is a carriage return. A line feed only wraps the XML.
        for line in "".join(element.itertext()).split("\r"):
            values.add("K", line)
    for element in record.iterfind("ref-type"):
        values.add(_TYPE, element.get("name", ""))
    return values


def _paper(values: TagValues, made_up_id: str) -> Paper:
    written = [word for line in values.take_all("K") for word in keywords.split_list(line, ";")]
    doi = values.take_doi(("R",), ("U", "M", "1"))
    paper = Paper(
        values.take_first(_NUMBER) or doi or made_up_id,
        values.take_text("T"),
        values.take_text("X"),
        doi=doi,
        year=values.year("D", "8"),
        venue=identifiers.venue(values.take_first("J", "B"), values.get("@", ())),
        authors=list(filter(None, map(tagged_text.author, values.take_all("A")))),
        keywords=keywords.plain_keywords(written),
        language=values.take_first("G"),
    )
    paper.extra = fields.non_empty(url=values.take_first("U")) | values.take_named(_EXTRA_NAMES)
    return paper
