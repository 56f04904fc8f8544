import pytest

from papertag import PapertagError
from papertag.neural.recipes import RECIPES
from papertag.qa.dragon import DragonSettings
from papertag.qa.greaselm import GreaseLmSettings
from papertag.tagging.base import tagger_class

TAGGERS = ["transformer", "match", "oagbert", "micol", "taxoclass", "josh", "probe"]
CLASSES = {
    **{method: tagger_class(method).settings_class for method in TAGGERS},
    **{f"recipe {name}": recipe.settings_class for name, recipe in RECIPES.items()},
    "greaselm": GreaseLmSettings,
    "dragon": DragonSettings,
}


@pytest.mark.parametrize("name", CLASSES)
def test_a_published_method_has_its_papers_settings_as_a_preset(name):
    defaults = CLASSES[name]()
    published = defaults.changed({"preset": "paper"})
    for setting, value in defaults.paper_preset.items():
        assert getattr(published, setting) == value
    assert published != defaults


def test_other_changes_override_a_preset_in_any_order():
    for changes in ({"preset": "paper", "width": "64"}, {"width": "64", "preset": "paper"}):
        settings = GreaseLmSettings().changed(changes)
        assert (settings.width, settings.nodes) == (64, 200)


@pytest.mark.parametrize(
    ("method", "message"), [("josh", "must be 'paper', not 'best'"), ("auto", "unknown setting")]
)
def test_another_preset_is_refused(method, message):
    with pytest.raises(PapertagError, match=message):
        tagger_class(method).settings_class().changed({"preset": "best"})
