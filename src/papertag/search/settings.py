"""What a user may change about an index."""

from dataclasses import dataclass, field
from importlib import import_module

from papertag.core.errors import MissingExtraError
from papertag.core.settings import DEFAULT_ENCODER, Settings, between, one_of
from papertag.features.words import LANGUAGES

NO_ENCODER = "none"


def can_encode() -> bool:
    try:
        import_module("papertag.encoders")  # which looks for torch, but does not import it
    except MissingExtraError:
        return False
    return True


@dataclass(frozen=True, kw_only=True)
class IndexSettings(Settings):
    encoder: str = field(default_factory=lambda: DEFAULT_ENCODER if can_encode() else NO_ENCODER)
    language: str = one_of(*LANGUAGES)  # of the stemmer
    length: int = between(8, 8192, default=256)  # word pieces that the encoder reads of a text
    mixed_precision: bool = False  # faster, but a vector then depends a little on its batch
    exact_up_to: int = between(100, 2**31 - 1, default=100_000)  # papers
