"""How likely one text is to follow from another, by a model of natural language inference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from papertag.encoders.origin import Origin
from papertag.errors import PapertagError, format_examples
from papertag.neural import batching, devices
from papertag.neural.pretrained import Pretrained, piece_counts

_PAIRS_TOKENIZED_AT_ONCE = 32_768


@dataclass(frozen=True)
class Entailment:
    """A classifier of pairs of a premise and a hypothesis."""

    model: Pretrained
    output: int  # the class that stands for entailment, which differs from model to model

    @classmethod
    def load(cls, origin: Origin) -> Self:
        model = Pretrained.load(origin, "AutoModelForSequenceClassification")
        names = model.network.config.id2label
        entailing = [int(output) for output in names if names[output].lower().startswith("entail")]
        if len(entailing) != 1 or len(names) < 2:
            raise PapertagError(
                f"{origin.name!r} is not an NLI model: its outputs are "
                f"{format_examples(names.values())}, and one among several must be named entailment"
            )
        return cls(model, entailing[0])

    def probabilities(
        self, pairs: Sequence[tuple[str, str]], length: int, mixed_precision: bool = False
    ) -> np.ndarray:
        """The probability of entailment for each pair, which is cut to `length` pieces in all."""
        probabilities = np.empty(len(pairs), np.float32)
        for start in range(0, len(pairs), _PAIRS_TOKENIZED_AT_ONCE):
            inputs = self.model.tokenize(pairs[start : start + _PAIRS_TOKENIZED_AT_ONCE], length)
            batches = list(batching.by_length(piece_counts(inputs)))
            with devices.inference(), devices.mixed_precision(mixed_precision):
                logits = []
                for batch in batches:
                    output, _ = self.model.run(batching.take(inputs, batch))
                    logits.append(output.logits)
                entailed = torch.cat(logits).float().softmax(dim=1)[:, self.output]
            probabilities[start + np.concatenate(batches)] = entailed.cpu().numpy()
        return probabilities
