"""Migrations of the stored taggers of the published methods."""

import numpy as np

from papertag.settings import ALL_LAYERS
from papertag.storage.migrations.analyzers import format_1_analyzer
from papertag.storage.migrations.tables import join_features_and_lanes
from papertag.storage.state import State, rename_keys

# Settings that format 1 lacked, with the values by which its models were trained.
_NETWORK_SETTINGS = {"min_word_papers": 1, "random_start": True, "constant_rate": True}
_IMPLIED_SETTINGS: dict[str, State] = {
    "transformer": _NETWORK_SETTINGS,
    "match": _NETWORK_SETTINGS,
    "oagbert": {"adapt_papers": 0},
    "micol": {"protect_start": False},
    "probe": {"prior": "model"},
    "taxoclass": {
        "trained_layers": ALL_LAYERS,
        "all_ancestors": False,
        "keep_shares": False,
        "check_self_training": False,
    },
}


def from_format_1(state: State, kind: str) -> None:
    if kind != "model":
        return
    method, tagger = state["options"]["method"], state["tagger"]
    settings = state["options"]["settings"]
    settings.update(_IMPLIED_SETTINGS.get(method, {}))
    if method in ("josh", "micol", "probe"):
        tagger["analyzer"] = format_1_analyzer(settings["language"])
    if method in ("transformer", "match"):
        tagger["lexicon"] = {"keys": tagger.pop("tokens")}
        settings["embedding_learning_rate"] = settings["learning_rate"]
    elif method in ("parabel", "oagbert"):
        join_features_and_lanes(tagger["forest"])
    elif method == "josh":
        rename_keys(tagger, term_vectors="of_terms", label_vectors="of_labels")
    elif method == "taxoclass":
        rename_keys(tagger, class_vectors="vectors")
        tagger["head"]["name_weight"] = np.zeros(1, np.float32)
        settings["nli_length"] = settings["length"]
    elif method == "micol":
        _split_micol_vectors(tagger, settings["scorer"])


def _split_micol_vectors(tagger: State, scorer: str) -> None:
    """Format 1 had one array for either the labels' vectors or, as one row, the scorer's head."""
    vectors = tagger.pop("vectors", None)
    tagger.setdefault("encoder", None)
    if scorer == "cross":
        [head] = vectors
        tagger.update(label_vectors=None, head=head)
    else:
        tagger.update(label_vectors=vectors, head=None)
