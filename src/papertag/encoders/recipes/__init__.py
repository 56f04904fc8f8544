"""The ways to train an encoder: one entry each in `RECIPES`."""

from collections.abc import Callable
from dataclasses import dataclass

from papertag.core.errors import PapertagError
from papertag.core.settings import Settings
from papertag.encoders import oagbert
from papertag.encoders.oagbert.adaptation import AdaptationSettings, adapt
from papertag.encoders.recipes import linkbert, scimult, scincl, specter, unipr
from papertag.encoders.recipes.contrast import ContrastSettings
from papertag.encoders.recipes.lesson import Lesson, Save


@dataclass(frozen=True)
class EncoderRecipe:
    train: Callable[[Lesson], Save]
    settings_class: type[Settings]
    metadata: tuple[str, ...] = ("references",)  # the kinds that it can use
    reads_labels: bool = False


RECIPES = {
    "specter": EncoderRecipe(specter.train, ContrastSettings),
    "scincl": EncoderRecipe(scincl.train, scincl.SciNclSettings),
    "linkbert": EncoderRecipe(linkbert.train, linkbert.LinkBertSettings),
    "scimult": EncoderRecipe(scimult.train, scimult.SciMultSettings, reads_labels=True),
    "unipr": EncoderRecipe(unipr.train, unipr.UniPrSettings, reads_labels=True),
    "oagbert": EncoderRecipe(
        lambda own: adapt(own.papers, own.start, own.use, own.settings, own.seed),
        AdaptationSettings,
        oagbert.METADATA,
    ),
}


def recipe_named(name: str) -> EncoderRecipe:
    if name not in RECIPES:
        raise PapertagError(f"unknown recipe {name!r}. Choose from: {', '.join(RECIPES)}")
    return RECIPES[name]
