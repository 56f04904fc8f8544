"""The implementation of `Encoder`: a pretrained network, its prompts, its pooling and its factors.

A text is given its prompt, cut into word pieces and run through the network, and the states of
its pieces are pooled into one vector. The four common poolings take a line each. Any other, and
any layer after the pooling, is run by sentence-transformers, which takes seconds to import.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from papertag.data.corpus import Corpus, frame_of
from papertag.encoders.base import Text
from papertag.encoders.origin import UNKNOWN_POOLING, Origin, PoolingSample, cause_of
from papertag.encoders.usage import (
    BY_MODULES,
    MODULES_FILE,
    USAGE_FILE,
    Usage,
    basic_usage_from_files,
    read_json,
    read_modules,
    write_usage,
)
from papertag.errors import MissingExtraError, PapertagError
from papertag.neural import batching, devices, unpadded
from papertag.neural.factors import TAGGING_FACTOR, Experts, Instructions
from papertag.neural.pretrained import Pretrained, TokenizedText, piece_counts
from papertag.settings import FACTORS

_FACTOR_CLASSES: dict[str, type[Experts | Instructions]] = {
    "experts": Experts,
    "instructions": Instructions,
}


@dataclass(frozen=True)
class TextEncoder:
    """An `Encoder` that can also be trained and saved. The protocol documents its methods."""

    model: Pretrained
    usage: Usage
    factors: Experts | Instructions | None = None
    factor: str = TAGGING_FACTOR
    pooling_modules: "PoolingModules | None" = None  # if `usage.pooling` is `BY_MODULES`

    @classmethod
    def load(cls, origin: Origin, pooling: str = "mean") -> Self:
        """Load onto the device. `pooling` is for an encoder whose own is not known."""
        if origin.refusal:
            raise PapertagError(f"cannot use the encoder {origin.name!r}: {origin.refusal}")
        with origin.folder() as folder:
            usage = Usage(pooling=pooling).changed(_known_usage(origin, folder))
            model = Pretrained.in_folder(folder, origin.name)
            if usage.lower_case:
                model.force_lower_case()
            encoder = cls(model, usage)
            if factor_class := _FACTOR_CLASSES.get(usage.factors):
                encoder = replace(encoder, factors=factor_class.load(model, folder, origin.name))
            if usage.pooling == BY_MODULES:
                modules = PoolingModules.load(folder, origin.name, model.width)
                encoder = replace(encoder, pooling_modules=modules)
            if origin.sample and not (folder / USAGE_FILE).exists():
                encoder = encoder._with_pooling_of(origin.sample)
        return encoder

    def save(self, folder: Path) -> None:
        self.model.save(folder)
        write_usage(self.usage, self.model.width, folder)
        if self.factors:
            self.factors.save(folder)
        if self.pooling_modules:
            self.pooling_modules.save(folder)

    def with_usage(self, usage: Usage) -> Self:
        """The same network, read in another way. A plain pooling replaces any modules."""
        modules = self.pooling_modules if usage.pooling == BY_MODULES else None
        return replace(self, usage=usage, pooling_modules=modules)

    @property
    def width(self) -> int:
        return self.pooling_modules.width if self.pooling_modules else self.model.width

    @property
    def has_factors(self) -> bool:
        return self.factors is not None

    def for_factor(self, factor: str) -> Self:
        if factor not in FACTORS:
            raise PapertagError(f"unknown factor {factor!r}. Choose from: {', '.join(FACTORS)}")
        return replace(self, factor=factor) if self.factors else self

    def paper_text(self, title: str | None, abstract: str | None) -> Text:
        parts = [part for part in (title, abstract) if part and not part.isspace()]
        if not any(map(_has_word, parts)):
            return ""
        if len(parts) == 2 and self.usage.separator:
            return self.usage.paper_prefix + parts[0], parts[1]
        return self.usage.paper_prefix + " ".join(parts)

    def paper_texts(self, papers: Corpus) -> list[Text]:
        rows = frame_of(papers)["title", "abstract"].iter_rows()
        return [self.paper_text(title, abstract) for title, abstract in rows]

    def query_text(self, text: str) -> str:
        """The input for a search, which is empty if the search has no letter or digit."""
        return self.usage.query_prefix + text if _has_word(text) else ""

    def as_queries(self, texts: Iterable[str]) -> list[str]:
        return _with_prompt(self.usage.query_prefix, texts)

    def as_papers(self, texts: Iterable[str]) -> list[str]:
        return _with_prompt(self.usage.paper_prefix, texts)

    def tokenize(self, texts: Sequence[Text], length: int) -> list[TokenizedText]:
        """Tokenize. A pair is one segment with a separator inside, as SPECTER reads it."""
        inputs = self.model.tokenize(texts, length)
        return [replace(text, segments=np.zeros_like(text.segments)) for text in inputs]

    def embed(self, inputs: Sequence[TokenizedText]) -> torch.Tensor:
        """One batch's vectors, (inputs, width), unscaled and with gradients where those are on."""
        if self.factors:
            states, mask = self.factors(self.model, inputs, self.factor)
        else:
            output, mask = self.model.run(inputs)
            states = output.last_hidden_state
        return self._pooled(states, mask)

    def vectors(
        self, texts: Sequence[Text], length: int, mixed_precision: bool = False, unit: bool = True
    ) -> np.ndarray:
        inputs = self.tokenize(texts, length)
        vectors = np.zeros((len(inputs), self.width), np.float32)
        readable = np.flatnonzero([text.is_readable for text in inputs])
        embed, batch_pieces = self.embed, None
        if not self.factors and unpadded.can_run(self.model):
            embed, batch_pieces = self._embed_unpadded, unpadded.BATCH_PIECES
        for batch in batching.by_length(piece_counts(inputs)[readable], batch_pieces):
            rows = readable[batch]
            with devices.inference(), devices.mixed_precision(mixed_precision):
                pooled = embed([inputs[row] for row in rows]).float()
            if unit:
                pooled = nn.functional.normalize(pooled)
            vectors[rows] = pooled.cpu().numpy()
        return vectors

    def paper_vectors(
        self, papers: Corpus, length: int, mixed_precision: bool = False, unit: bool = True
    ) -> np.ndarray:
        return self.vectors(self.paper_texts(papers), length, mixed_precision, unit)

    def query_vectors(self, texts: Sequence[str], length: int) -> np.ndarray:
        return self.vectors([self.query_text(text) for text in texts], length)

    def _embed_unpadded(self, inputs: Sequence[TokenizedText]) -> torch.Tensor:
        return self._pooled(*unpadded.final_states(self.model, inputs))

    def _pooled(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        if self.pooling_modules:
            return self.pooling_modules.pool(states, mask)
        return _pool(self.usage.pooling, states, mask)

    def _with_pooling_of(self, sample: PoolingSample) -> Self:
        """A copy that pools by the mean or at [CLS], whichever comes nearer to the sample."""
        if sample.vector.shape != (self.width,):
            return self  # the owner of the stored vectors reports that they do not fit

        def cosine_with_sample(encoder: TextEncoder) -> float:
            return float(encoder.vectors([sample.text], sample.length)[0] @ sample.vector)

        usages = [replace(self.usage, pooling=pooling) for pooling in ("mean", "first")]
        return max(map(self.with_usage, usages), key=cosine_with_sample)


@dataclass(frozen=True)
class PoolingModules:
    """The modules of sentence-transformers that follow the network: Pooling, Dense and the like.

    They are frozen. Training changes the network beneath them, and saves them as they were.
    """

    modules: list[Any]
    width: int  # of the vectors that come out

    @classmethod
    def load(cls, folder: Path, name: str, network_width: int) -> Self:
        """Only the classes that `read_modules` allows are built. Weights are read as data alone."""
        try:
            from sentence_transformers.sentence_transformer import modules as classes
        except ImportError as error:
            raise MissingExtraError(f"The encoder {name!r}", "neural") from error

        listed = [module for module in read_modules(folder, name) if module.kind != "Transformer"]
        if not listed or listed[0].kind != "Pooling":
            cause = f"its {MODULES_FILE} lists no Pooling module after the network"
            raise PapertagError(f"cannot load the encoder {name!r}: {cause}")
        modules = []
        try:
            for kind, subfolder in listed:
                _check_activation(read_json(folder, f"{subfolder}/config.json", name) or {})
                with devices.seeded(0):  # building a layer draws random weights
                    module = getattr(classes, kind).load(
                        str(folder), subfolder=subfolder, local_files_only=True
                    )
                modules.append(module.to(devices.device()).eval().requires_grad_(False))
            # A trial run gives the width, and shows layers that do not fit together.
            states = torch.ones(1, 1, network_width, device=devices.device())
            mask = torch.ones(1, 1, dtype=torch.bool, device=devices.device())
            return cls(modules, cls(modules, 0).pool(states, mask).shape[1])
        except Exception as error:  # the readers of weights raise nothing narrower
            raise PapertagError(f"cannot load the encoder {name!r}: {cause_of(error)}") from error

    def pool(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """From states (texts, pieces, network width) and their mask to (texts, width)."""
        features = {"token_embeddings": states, "attention_mask": mask.long()}
        for module in self.modules:
            features = module(features)
        return features["sentence_embedding"]

    def save(self, folder: Path) -> None:
        """Write the modules and their list as sentence-transformers lays them out."""
        package = "sentence_transformers.models"
        listed = [{"idx": 0, "name": "0", "path": "", "type": f"{package}.Transformer"}]
        for number, module in enumerate(self.modules, 1):
            kind = type(module).__name__
            path = f"{number}_{kind}"
            (folder / path).mkdir(exist_ok=True)
            module.save(str(folder / path))
            entry = {"idx": number, "name": str(number), "path": path, "type": f"{package}.{kind}"}
            listed.append(entry)
        (folder / MODULES_FILE).write_text(json.dumps(listed))


def _check_activation(config: dict[str, Any]) -> None:
    """sentence-transformers would put tanh in the place of an activation that it distrusts."""
    activation = config.get("activation_function")
    if activation is not None and not activation.startswith("torch.nn."):
        raise ValueError(f"its activation {activation} is not one of torch's")


def _known_usage(origin: Origin, folder: Path) -> dict[str, Any]:
    if not origin.is_pooling_open:
        return origin.usage
    if not (origin.sample or origin.knows_pooling(folder)):
        raise PapertagError(f"cannot use the encoder {origin.name!r}: {UNKNOWN_POOLING}")
    return basic_usage_from_files(folder, origin.name) | origin.usage


def _pool(pooling: str, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """From states (texts, pieces, width) and their mask to vectors (texts, width)."""
    if pooling == "first":
        return states[:, 0]
    if pooling == "last":  # padding comes after the text
        return states[torch.arange(len(states)), mask.sum(dim=1).long() - 1]
    if pooling == "max":
        return states.masked_fill(mask[..., None] == 0, -torch.inf).amax(dim=1)
    return (states * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def _with_prompt(prompt: str, texts: Iterable[str]) -> list[str]:
    return [prompt + text if _has_word(text) else text for text in texts]


def _has_word(text: str) -> bool:
    """An encoder knows punctuation too, but a vector of that alone means nothing."""
    return any(map(str.isalnum, text))
