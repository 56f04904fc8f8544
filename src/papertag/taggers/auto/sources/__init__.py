"""The kinds of evidence. Each proposes labels for a paper, and measures any label put to it."""

from papertag.taggers.auto.sources.citations import Citations
from papertag.taggers.auto.sources.meaning import Meaning
from papertag.taggers.auto.sources.metadata import Authors, Venue
from papertag.taggers.auto.sources.names import Names
from papertag.taggers.auto.sources.opinion import Source
from papertag.taggers.auto.sources.similar import Similar
from papertag.taggers.auto.sources.words import Wording

SOURCES: dict[str, type[Source]] = {
    "words": Wording,
    "name": Names,
    "similar": Similar,
    "meaning": Meaning,
    "venue": Venue,
    "authors": Authors,
    "references": Citations,
}
