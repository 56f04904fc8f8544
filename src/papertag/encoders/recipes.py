"""The ways to train an encoder: one entry each in `RECIPES`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from papertag.core.corpus import Corpus
from papertag.core.errors import PapertagError
from papertag.core.settings import DEFAULT_ENCODER, Settings
from papertag.encoders import oagbert
from papertag.encoders.oagbert.adaptation import AdaptationSettings, adapt
from papertag.encoders.origin import Origin

Save = Callable[[Path], None]  # writes an encoder's files into an empty folder


@dataclass(frozen=True)
class EncoderRecipe:
    train: Callable[[Corpus, Origin, Sequence[str], Any, int], Save]  # ..., use, settings, seed
    settings_class: type[Settings]
    metadata: tuple[str, ...]  # the kinds that it can use
    encoder: str  # the one to start from, unless the user names another


RECIPES = {
    "oagbert": EncoderRecipe(adapt, AdaptationSettings, oagbert.METADATA, DEFAULT_ENCODER),
}


def recipe_named(name: str) -> EncoderRecipe:
    if name not in RECIPES:
        raise PapertagError(f"unknown recipe {name!r}. Choose from: {', '.join(RECIPES)}")
    return RECIPES[name]
