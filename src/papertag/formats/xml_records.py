"""Streaming the records of an XML file, with nothing loaded from outside it."""

from collections.abc import Iterator, Sequence
from typing import Any

from lxml import etree

from papertag.formats.source import MAX_RECORD_SIZE, TOO_LARGE, Source

Element = Any  # lxml's stubs mistype too much of an element to be of use


def read(source: Source, tags: Sequence[str]) -> Iterator[Element]:
    """Each element with one of `tags`. It is emptied as soon as the next one is asked for."""
    # Leave collect_ids alone: turning it off makes libxml2 load the external DTD after all.
    parser: Any = etree.XMLPullParser(
        tag=tags,
        resolve_entities="internal",  # type: ignore[arg-type]
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    unfinished = 0
    try:
        for chunk in source.chunks():
            parser.feed(chunk)
            unfinished += len(chunk)
            for _, element in parser.read_events():
                unfinished = 0
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
            if unfinished > MAX_RECORD_SIZE:
                raise source.error(TOO_LARGE)
        parser.close()
    except etree.XMLSyntaxError as error:
        raise source.error(
            f"the XML is cut short or not valid: {error.msg}", error.lineno
        ) from error


def text(element: Element) -> str:
    """All the text in an element, through inline markup, on one line."""
    whole = "".join(element.itertext()) if len(element) else element.text or ""
    return " ".join(whole.split())
