"""What a user may change about `zeroshot`."""

from dataclasses import dataclass, field
from importlib import import_module

from papertag.core.errors import MissingExtraError
from papertag.core.settings import DEFAULT_ENCODER, Settings, between, one_of
from papertag.features.words import LANGUAGES

NO_ENCODER = "none"


def default_encoder() -> str:
    try:
        import_module("papertag.encoders")  # which looks for torch, but does not import it
    except MissingExtraError:
        return NO_ENCODER
    return DEFAULT_ENCODER


@dataclass(frozen=True, kw_only=True)
class ZeroShotSettings(Settings):
    encoder: str = field(default_factory=default_encoder)
    language: str = one_of(*LANGUAGES)  # of the stemmer
    length: int = between(8, 8192, default=128)  # word pieces that the encoder reads of a text
    examples: int = between(1, 1_000_000, default=5000)  # papers kept, to find similar ones among
