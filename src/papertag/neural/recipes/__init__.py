"""Recipes: the published ways to train an encoder. Each has an entry in `RECIPES`.

A recipe takes `RecipeData`, trains the encoder that it names, and returns the function that saves
the result. `papertag.train_encoder` checks the arguments and writes the folder.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from papertag.errors import PapertagError
from papertag.neural import oagbert
from papertag.neural.oagbert import checkpoint
from papertag.neural.oagbert.adaptation import AdaptationSettings, adapt
from papertag.neural.oagbert.layout import Entities
from papertag.neural.recipes.data import RecipeData, Save
from papertag.neural.recipes.linkbert import LinkBertSettings, train_linkbert
from papertag.neural.recipes.multi_factor import (
    SciMultSettings,
    UniPrSettings,
    train_scimult,
    train_unipr,
)
from papertag.neural.recipes.specter import (
    SciNclSettings,
    TripletSettings,
    train_scincl,
    train_specter,
)
from papertag.settings import Settings


@dataclass(frozen=True)
class Recipe:
    train: Callable[[RecipeData], Save]
    settings_class: type[Settings]
    metadata: tuple[str, ...] = ("references",)  # the kinds that it can use
    reads_labels: bool = False


def _train_oagbert(data: RecipeData) -> Save:
    encoder = checkpoint.load(data.start)
    entities = Entities.fit(data.papers, data.use, data.settings.min_papers)
    adapt(encoder, data.start.name, data.papers, entities, data.settings, data.seed)
    return partial(checkpoint.save, encoder)


RECIPES = {
    "specter": Recipe(train_specter, TripletSettings),
    "scincl": Recipe(train_scincl, SciNclSettings),
    "linkbert": Recipe(train_linkbert, LinkBertSettings),
    "scimult": Recipe(train_scimult, SciMultSettings, reads_labels=True),
    "unipr": Recipe(train_unipr, UniPrSettings, reads_labels=True),
    "oagbert": Recipe(_train_oagbert, AdaptationSettings, metadata=oagbert.METADATA),
}


def recipe_named(name: str) -> Recipe:
    if name not in RECIPES:
        raise PapertagError(f"unknown recipe {name!r}. Choose from: {', '.join(RECIPES)}")
    return RECIPES[name]
