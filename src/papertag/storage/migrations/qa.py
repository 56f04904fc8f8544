"""Migrations of stored question-answering models."""

import numpy as np

from papertag.settings import ALL_LAYERS
from papertag.storage.migrations.analyzers import ENGLISH_STOP_WORDS, STOP_WORDS, format_1_analyzer
from papertag.storage.state import State

_ENTITY_SCALE_IN_2 = 3.0
_FUSION_LAYERS_RENAMED_IN_2 = {
    "edges/first/": "edges/embeddings/",
    "edges/last/": "edges/output/",
    "of_nodes/": "node_projection/",
    "of_edges/": "edge_projection/",
    "of_first/": "initial_projection/",
    "of_last/": "final_projection/",
}


def from_format_1(state: State, kind: str) -> None:
    """Format 1 stored no analyzer, and had other names for some layers of the graph network.

    Its nodes had no relevance, and its entities' vectors were scaled by the root of their width.
    """
    if kind != "qa":
        return
    if "fused_layers" in state["settings"]:
        state["settings"].update(joint_norm=True, relevance=False, trained_layers=ALL_LAYERS)
        if "head" in state["model"]:
            state["settings"]["compare_means"] = False
    if grounding := state["model"].get("grounding"):
        language = state["settings"]["language"]
        stop_words = STOP_WORDS if language == "german" else ENGLISH_STOP_WORDS
        grounding["analyzer"] = format_1_analyzer(language, stop_words)
    if fusion := state["model"].get("fusion"):
        fusion = {_renamed(path): weights for path, weights in fusion.items()}
        rescaling = fusion["entities/weight"].shape[1] ** 0.5 / _ENTITY_SCALE_IN_2
        fusion["entities/weight"] = fusion["entities/weight"] * np.float32(rescaling)
        fusion["relevance/weight"] = np.zeros((fusion["roles"].shape[1], 2), np.float32)
        state["model"]["fusion"] = fusion


def _renamed(path: str) -> str:
    for old, new in _FUSION_LAYERS_RENAMED_IN_2.items():
        path = path.replace(old, new)
    return path
