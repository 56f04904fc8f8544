"""Typed settings: frozen dataclasses whose allowed values are declared as data.

@dataclass(frozen=True, kw_only=True)
class TreeSettings(Settings):
    shape: str = one_of("wide", "binary")
    trees: int = between(1, 100, default=3)
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any, ClassVar, Self

from papertag.errors import PapertagError

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
NO_ENCODER = "none"
ALL_LAYERS = 100  # as the setting `trained_layers`, since no encoder has more
FACTORS = ("semantic", "topic", "citation")  # SciMult's search, classification, link prediction

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# For each type of setting: the values that it accepts, and how a message describes them.
_KINDS: dict[type, tuple[type, str]] = {
    bool: (bool, "true or false"),
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    str: (str, "text"),
}


def has_neural_extra() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))


def default_encoder() -> str:
    """The encoder of the methods that can do without one: none, unless the extra is installed."""
    return DEFAULT_ENCODER if has_neural_extra() else NO_ENCODER


def between(low: float, high: float, *, default: Any) -> Any:
    """Declare a number from `low` to `high`, both included."""
    return field(default=default, metadata={"range": (low, high)})


def one_of(*choices: str) -> Any:
    """Declare a text with these `choices`. The first is the default."""
    return field(default=choices[0], metadata={"choices": choices})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The base of all settings. Each value is parsed if it is text, checked and converted."""

    # Where a published method's own settings differ from the defaults. `preset=paper` takes them.
    paper_preset: ClassVar[Mapping[str, object] | None] = None

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = _checked(setting, getattr(self, setting.name))
            object.__setattr__(self, setting.name, value)

    def changed(self, changes: Mapping[str, object]) -> Self:
        """A copy with `changes`, whose values may be text as typed on a command line.

        The change "preset" stands for several, which the other changes override.
        """
        known = [setting.name for setting in fields(self)]
        if self.paper_preset is not None:
            known.append("preset")
        for name in changes:
            if name not in known:
                raise PapertagError(f"unknown setting {name!r}. Choose from: {', '.join(known)}")
        values = dict(changes)
        if self.paper_preset is not None and "preset" in values:
            if (preset := values.pop("preset")) != "paper":
                raise PapertagError(f"the setting preset must be 'paper', not {preset!r}")
            values = {**self.paper_preset, **values}
        return replace(self, **values)


def length_setting(default: int) -> Any:
    """The setting `length`: how many word pieces a network reads of a text."""
    return between(8, 8192, default=default)


def trained_layers_setting(default: int) -> Any:
    """The setting `trained_layers`: how many of an encoder's last layers learn."""
    return between(1, ALL_LAYERS, default=default)


@dataclass(frozen=True, kw_only=True)
class EncoderSettings(Settings):
    """The settings of whatever reads text with a pretrained encoder."""

    encoder: str = DEFAULT_ENCODER  # a hub name or a folder
    length: int = length_setting(128)


def _checked(setting: Any, given: Any) -> Any:
    """The value `given` for the dataclass field `setting`, converted to the field's type."""
    accepted, description = _KINDS[setting.type]
    value = _parsed(given, setting.type) if isinstance(given, str) else given
    # Python counts True as a whole number, but a setting does not.
    is_valid = isinstance(value, accepted) and (accepted is bool or not isinstance(value, bool))
    if "range" in setting.metadata:
        low, high = setting.metadata["range"]
        is_valid = is_valid and low <= value <= high
        description += f" from {low:,} to {high:,}"
    if "choices" in setting.metadata:
        is_valid = value in setting.metadata["choices"]
        description = " or ".join(map(repr, setting.metadata["choices"]))
    if not is_valid:
        raise PapertagError(f"the setting {setting.name} must be {description}, not {given!r}")
    return setting.type(value)


def _parsed(text: str, kind: type) -> object:
    """The value of type `kind` that `text` spells, or None if it spells none."""
    try:
        return _SWITCHES[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        return None


def check_seed(seed: int) -> int:
    """The user's seed as a plain `int` that fits a kernel's 64 bits."""
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise PapertagError(f"the seed must be a whole number, 0 or more, not {seed!r}")
    return int(seed)
