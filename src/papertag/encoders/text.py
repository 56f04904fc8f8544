"""A vector for each text, from a pretrained encoder and the pooling that it was trained with."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from papertag.core.errors import PapertagError
from papertag.encoders import batching, devices
from papertag.encoders.origin import POOLING_FILE, Origin
from papertag.encoders.pretrained import Pieces, Pretrained, sizes

_FIRST = "pooling_mode_cls_token"


@dataclass(frozen=True)
class TextEncoder:
    model: Pretrained
    pooling: str  # "first" reads the [CLS] token, and "mean" averages all

    @classmethod
    def load(cls, origin: Origin) -> Self:
        with origin.folder() as folder:
            return cls(Pretrained.in_folder(folder, origin.name), _pooling(folder, origin.name))

    def save(self, folder: Path) -> None:
        self.model.save(folder)
        first = self.pooling == "first"
        modes = {_FIRST: first, "pooling_mode_mean_tokens": not first}
        (folder / POOLING_FILE).parent.mkdir(exist_ok=True)
        config = {"word_embedding_dimension": self.model.width, **modes}
        (folder / POOLING_FILE).write_text(json.dumps(config))

    def embed(self, inputs: Sequence[Pieces]) -> torch.Tensor:
        """One batch's vectors as they are, with gradients where those are on."""
        output, mask = self.model.run(inputs)
        states = output.last_hidden_state
        if self.pooling == "first":
            return states[:, 0]
        return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)

    def vectors(
        self, texts: Sequence[str], length: int, mixed_precision: bool = False
    ) -> np.ndarray:
        """Vectors of length 1, or zeros for a text with no word that the encoder knows."""
        inputs = self.model.pieces(texts, length)
        vectors = np.zeros((len(inputs), self.model.width), np.float32)
        readable = np.flatnonzero([own.is_readable for own in inputs])
        for chosen in batching.by_length(sizes(inputs)[readable]):
            with devices.inference(), devices.mixed_precision(mixed_precision):
                own = self.embed([inputs[number] for number in readable[chosen]]).float()
            vectors[readable[chosen]] = torch.nn.functional.normalize(own).cpu().numpy()
        return vectors


def _pooling(folder: Path, name: str) -> str:
    """As sentence-transformers records it. A plain BERT's [CLS] says less than its mean."""
    if not (file := folder / POOLING_FILE).exists():
        return "mean"
    try:
        config = json.loads(file.read_bytes())
        return "first" if config.get(_FIRST) or config.get("pooling_mode") == "cls" else "mean"
    except (AttributeError, ValueError) as error:
        raise PapertagError(f"cannot load the encoder {name!r}: bad {POOLING_FILE}") from error
