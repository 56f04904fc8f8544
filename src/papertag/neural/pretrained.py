"""Any pretrained network that `transformers` has the code for, together with its tokenizer."""

import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import transformers
from tokenizers import Encoding, Tokenizer, normalizers
from torch import nn

from papertag.encoders.base import Text
from papertag.encoders.origin import Origin, cause_of
from papertag.encoders.usage import INSTRUCTIONS_FILE, read_json
from papertag.errors import PapertagError
from papertag.neural import batching
from papertag.neural.devices import device, seeded

log = logging.getLogger(__name__)

# The tokenizer would work through a whole book before it truncates. No piece is this long.
_MAX_CHARACTERS_PER_PIECE = 200
_LOAD_LOCK = threading.Lock()  # loading changes the log level and the random generator


@dataclass(frozen=True, slots=True)
class TokenizedText:
    """One input to a network: the word pieces of a text or a pair, with the special tokens."""

    ids: np.ndarray
    segments: np.ndarray  # for each piece, 0 in the first text and 1 in the second
    is_readable: bool  # whether the tokenizer knows any of the words


def piece_counts(inputs: Sequence[TokenizedText]) -> np.ndarray:
    """The number of pieces in each input."""
    return np.array([len(text.ids) for text in inputs], np.int64)


@dataclass(frozen=True)
class Pretrained:
    """A network and its tokenizer, both objects of `transformers`."""

    network: Any
    tokenizer: Any
    _truncating: dict[tuple[int, str, int], Tokenizer] = field(default_factory=dict, repr=False)

    @classmethod
    def load(cls, origin: Origin, auto_class: str = "AutoModel") -> Self:
        """Load onto the device, ready to run. `auto_class` is a name in `transformers`."""
        with origin.folder() as folder:
            if (folder / INSTRUCTIONS_FILE).exists():
                log.warning("This method reads %s without its instructions.", origin.name)
            return cls.in_folder(folder, origin.name, auto_class)

    @classmethod
    def in_folder(cls, folder: Path, name: str, auto_class: str = "AutoModel") -> Self:
        """As `load`, from files on disk. `name` is for messages."""
        config = read_json(folder, "config.json", name) or {}
        is_released_oagbert = not config and (folder / "bert_config.json").exists()
        if is_released_oagbert or "oagbert" in str(config.get("model_type")):
            raise PapertagError(f"the encoder {name!r} serves only the methods oagbert and probe")
        try:
            # Seeded, because the layers that the files lack start at random.
            with _LOAD_LOCK, _quiet_transformers(), seeded(0):
                tokenizer = transformers.AutoTokenizer.from_pretrained(
                    folder, trust_remote_code=False
                )
                network = getattr(transformers, auto_class).from_pretrained(
                    folder, trust_remote_code=False, dtype=torch.float32
                )
            if not len(tokenizer.all_special_ids) < len(tokenizer) <= network.config.vocab_size:
                raise ValueError("the tokenizer is missing, or does not fit the network")
        except Exception as error:  # the readers of weights and tokenizers raise nothing narrower
            raise PapertagError(f"cannot load the encoder {name!r}: {cause_of(error)}") from error
        for weight in network.parameters():  # the files may be mapped, and may be gone soon
            weight.data = weight.data.to(device(), copy=True)
        return cls(network.to(device()).eval(), tokenizer)

    def save(self, folder: Path) -> None:
        with _quiet_transformers():
            self.network.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)

    def force_lower_case(self) -> None:
        """Make the tokenizer put all text in lower case. Call it before any text is tokenized."""
        backend = self.tokenizer.backend_tokenizer
        steps = [normalizers.Lowercase(), backend.normalizer]
        backend.normalizer = normalizers.Sequence([step for step in steps if step is not None])

    @property
    def width(self) -> int:
        """The size of the network's states."""
        return int(self.network.config.hidden_size)

    def freeze_all_but_last(self, layers: int) -> nn.Module:
        """Freeze the embeddings and all but the last `layers` layers, and return those layers.

        An encoder that has no more layers, or does not keep them in a list, is returned whole.
        """
        encoder, depth = self.network.base_model, self.network.config.num_hidden_layers
        lists = [module for module in encoder.modules() if isinstance(module, nn.ModuleList)]
        all_layers = next((modules for modules in lists if len(modules) == depth), None)
        if all_layers is None or layers >= depth:
            return encoder
        encoder.requires_grad_(False)
        return all_layers[-layers:].requires_grad_(True)

    def max_length(self, length: int) -> int:
        """`length`, or the most pieces that the network can read if that is less."""
        # RoBERTa's positions start after that of its padding.
        embeddings = getattr(self.network.base_model, "embeddings", None)
        first_position = getattr(embeddings, "padding_idx", -1) + 1
        positions = self.network.config.max_position_embeddings - first_position
        return min(length, positions, self.tokenizer.model_max_length)

    def tokenize(
        self, texts: Sequence[Text], length: int, cut: str = "right"
    ) -> list[TokenizedText]:
        """Tokenize texts or pairs to at most `length` pieces.

        `cut` is the side, "right" or "left", at which a text or the longer of a pair is truncated.
        """
        special_ids = set(self.tokenizer.all_special_ids)
        if cut == "right":
            texts = [_start_of(text, _MAX_CHARACTERS_PER_PIECE * length) for text in texts]
        encodings = self._truncating_tokenizer(length, cut).encode_batch_fast(list(texts))
        return [
            TokenizedText(
                ids=np.array(encoding.ids, np.int32),
                segments=np.array(encoding.type_ids, np.int8),
                is_readable=not special_ids.issuperset(encoding.ids),
            )
            for encoding in encodings
        ]

    def windows(self, pairs: Sequence[tuple[str, str]], length: int) -> list[list[Encoding]]:
        """Each pair of a question and a passage as inputs that together cover the passage.

        Every input holds the end of the question, in up to a quarter of its `length`. The parts of
        the passage overlap by a third of it.
        """
        length = self.max_length(length)
        keeping_ends = self._truncating_tokenizer(max(length // 4, 4), "left")
        questions = keeping_ends.encode_batch([question for question, _ in pairs])
        shortened = []
        for (question, passage), kept in zip(pairs, questions, strict=True):
            # A special token has the offsets (0, 0).
            first_character = min((start for start, end in kept.offsets if end), default=0)
            shortened.append((question[first_character:], passage))
        sliding = self._truncating_tokenizer(length, "right", overlap=length // 3)
        return [[first, *first.overflowing] for first in sliding.encode_batch(shortened)]

    def run(self, inputs: Sequence[TokenizedText]) -> tuple[Any, torch.Tensor]:
        """The network's output for one batch, and the mask (texts, pieces) of the real pieces."""
        ids, mask = batching.padded([text.ids for text in inputs], self.tokenizer.pad_token_id or 0)
        arguments = {"input_ids": ids, "attention_mask": mask}
        if getattr(self.network.config, "type_vocab_size", 1) > 1:
            arguments["token_type_ids"], _ = batching.padded([text.segments for text in inputs])
        return self.network(**arguments), mask

    def _truncating_tokenizer(self, length: int, side: str, overlap: int = 0) -> Tokenizer:
        """A copy for each way to truncate, since a tokenizer holds that and threads share it."""
        key = (length, side, overlap)
        if key not in self._truncating:
            tokenizer = Tokenizer.from_str(self.tokenizer.backend_tokenizer.to_str())
            tokenizer.no_padding()
            strategy = "only_second" if overlap else "longest_first"
            tokenizer.enable_truncation(
                self.max_length(length), stride=overlap, strategy=strategy, direction=side
            )
            tokenizer.encode_special_tokens = True  # "[SEP]" in an abstract is only text
            self._truncating[key] = tokenizer
        return self._truncating[key]


def _start_of(text: Text, characters: int) -> Text:
    if isinstance(text, str):
        return text[:characters]
    return text[0][:characters], text[1][:characters]


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """`transformers` would print progress bars, and a table of the weights that go unused."""
    logs = transformers.logging
    level, had_bars = logs.get_verbosity(), logs.is_progress_bar_enabled()
    logs.set_verbosity_error()
    logs.disable_progress_bar()
    try:
        yield
    finally:
        logs.set_verbosity(level)
        if had_bars:
            logs.enable_progress_bar()
