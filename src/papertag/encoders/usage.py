"""How an encoder wants to be read: as its folder records it, or as its authors say."""

import json
import logging
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from papertag.core.errors import PapertagError
from papertag.core.settings import Settings, one_of

log = logging.getLogger(__name__)

POOLING_FILE = "1_Pooling/config.json"  # sentence-transformers' own, which it reads too
USAGE_FILE = "papertag.json"
INSTRUCTIONS_FILE = "instructions.json"
FORMAT_VERSION = 1

_FIRST = "pooling_mode_cls_token"
_LIKE_SPECTER = {"pooling": "first", "measure": "distance", "separator": True}
_LIKE_E5 = {"pooling": "mean", "query_prefix": "query: ", "paper_prefix": "passage: "}
# What only a model's card says, and none of its files.
_PUBLISHED: dict[str, dict[str, Any]] = {
    "allenai/specter": _LIKE_SPECTER,
    "allenai/specter2_base": _LIKE_SPECTER,
    "allenai/specter2_aug2023refresh_base": _LIKE_SPECTER,
    "sentence-transformers/allenai-specter": _LIKE_SPECTER,
    "malteos/scincl": _LIKE_SPECTER,
    "intfloat/e5-small*": _LIKE_E5,
    "intfloat/e5-base*": _LIKE_E5,
    "intfloat/e5-large*": _LIKE_E5,
    "intfloat/multilingual-e5-*[le]": _LIKE_E5,
    "baai/bge-*-en-v1.5": {
        "pooling": "first",
        "query_prefix": "Represent this sentence for searching relevant passages: ",
    },
}


@dataclass(frozen=True, kw_only=True)
class Usage(Settings):
    pooling: str = one_of("mean", "first")  # a plain BERT's [CLS] says less than its mean
    measure: str = one_of("cosine", "dot", "distance")  # that it was trained with
    separator: bool = False  # whether [SEP] stands between title and abstract
    query_prefix: str = ""
    paper_prefix: str = ""
    factors: str = one_of("none", "experts", "instructions")


def published(name: str) -> dict[str, Any]:
    """The fields of `Usage` that are known from a hub model's name."""
    return next((dict(own) for key, own in _PUBLISHED.items() if fnmatch(name.lower(), key)), {})


def recorded(folder: Path, name: str) -> dict[str, Any]:
    """The fields of `Usage` that a folder's files give."""
    found = {}
    if (config := document(folder, POOLING_FILE, name)) is not None:
        is_first = config.get(_FIRST) or config.get("pooling_mode") == "cls"
        found["pooling"] = "first" if is_first else "mean"
        is_mean = config.get("pooling_mode_mean_tokens") or config.get("pooling_mode") == "mean"
        modules = folder / "modules.json"
        if not (is_first or is_mean) or (modules.exists() and b"Dense" in modules.read_bytes()):
            cause = "has a pooling or a last layer that papertag lacks"
            log.warning("%s %s, so its vectors differ from its authors'.", name, cause)
    if (own := document(folder, USAGE_FILE, name)) is not None:
        if own.pop("format", FORMAT_VERSION) != FORMAT_VERSION:
            raise PapertagError(f"the encoder {name!r} has a newer format. Upgrade papertag")
        try:
            Usage().changed(own)
        except PapertagError as error:
            raise PapertagError(f"the encoder {name!r} has a bad {USAGE_FILE}: {error}") from error
        found |= own
    return found


def record(usage: Usage, width: int, folder: Path) -> None:
    is_first = usage.pooling == "first"
    modes = {_FIRST: is_first, "pooling_mode_mean_tokens": not is_first}
    (folder / POOLING_FILE).parent.mkdir(exist_ok=True)
    (folder / POOLING_FILE).write_text(json.dumps({"word_embedding_dimension": width, **modes}))
    (folder / USAGE_FILE).write_text(json.dumps({"format": FORMAT_VERSION, **asdict(usage)}))


def document(folder: Path, file: str, name: str) -> dict[str, Any] | None:
    """One of an encoder's JSON files, if it is there."""
    if not (folder / file).exists():
        return None
    try:
        return {**json.loads((folder / file).read_bytes())}
    except (TypeError, ValueError) as error:
        raise PapertagError(f"cannot load the encoder {name!r}: bad {file}") from error
