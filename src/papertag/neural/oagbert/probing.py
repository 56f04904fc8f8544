"""How likely a masked language model finds a name as the field of study of a text.

The name's word pieces stand in masked slots after the text. The slots are filled one at a time,
and the name's score is the sum of the log-probabilities of its pieces as they are filled.

Names and contexts are tables of piece ids, with a row each, padded at the end with -1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from papertag.errors import PapertagError
from papertag.neural import batching, devices
from papertag.neural.oagbert.layout import Batch, SpanType
from papertag.neural.oagbert.network import MASK, UNKNOWN, OagBertEncoder
from papertag.settings import Settings, between, one_of

LONGEST_NAME = 16  # word pieces
_PADDING = -1
_SLOTS_AT_ONCE = 1024  # the head gives each a row as wide as the tokenizer's vocabulary


@dataclass(frozen=True, kw_only=True)
class ProbingSettings(Settings):
    length: int = between(1, 100_000, default=512)  # the most tokens of a paper's own text
    prompt: str = "Field of Study:"
    order: str = one_of("surest", "left-to-right")  # in which the slots are filled


class _Template(NamedTuple):
    """The piece ids that surround a text and a name."""

    before_text: list[int]
    before_name: list[int]
    after_name: list[int]


@dataclass(frozen=True)
class Prober:
    """Scores names against texts, with an encoder that has a trained masked-LM head."""

    encoder: OagBertEncoder
    settings: ProbingSettings

    def __post_init__(self) -> None:
        if not self.encoder.network.config.trained_head or not self._special(MASK):
            raise PapertagError(
                f"probing needs an encoder with a {MASK} token and a trained masked-LM head. "
                "Give an oagbert-v2 folder, a hub BERT that has its head (such as "
                "google-bert/bert-base-uncased), or the result of "
                "`papertag encoder train --recipe oagbert`"
            )
        if self._text_room < 1:
            raise PapertagError("the prompt and a name leave the encoder no room for a paper")

    @cached_property
    def knows_fields(self) -> bool:
        """Whether the type of fields of study was trained. Unused types start and stay alike.

        To other encoders, a span whose offsets restart at 0 lies on top of the text's first words.
        So they get one sentence: `[CLS] text. prompt name. [SEP]`.
        """
        types = self.encoder.network.types
        return not torch.equal(types[SpanType.FIELD], types[SpanType.AFFILIATION])

    def names(self, texts: Sequence[str]) -> np.ndarray:
        """The table (names, LONGEST_NAME). Unknown pieces are left out, as they are all alike."""
        unknown = self._special(UNKNOWN)
        rows = []
        for ids in self._tokenize(texts):
            known = [piece for piece in ids if piece not in unknown]
            rows.append(known[:LONGEST_NAME])
        return _padded_table(rows, LONGEST_NAME)

    def contexts(self, texts: Sequence[str]) -> np.ndarray:
        """The table of all that stands before a name. A text with no known piece gets nothing."""
        template, unknown = self._template, set(self._special(UNKNOWN))
        room = min(self.settings.length, self._text_room)
        rows = []
        for ids in self._tokenize([text.rstrip(". ") for text in texts]):
            kept = ids[:room]
            is_readable = bool(set(kept) - unknown)
            rows.append(template.before_text + kept + template.before_name if is_readable else [])
        return _padded_table(rows, max(map(len, rows), default=0))

    def context(self, text: str) -> np.ndarray:
        """As `contexts` for one text, which counts even if none of its pieces is known."""
        [ids] = self._tokenize([text])
        row = self._template.before_text + ids[: self._text_room] + self._template.before_name
        return _padded_table([row], len(row))

    def totals(self, contexts: np.ndarray, texts: np.ndarray, names: np.ndarray) -> np.ndarray:
        """The log-probability of each name `names[i]` after the context `contexts[texts[i]]`.

        Each round fills one slot of every unfinished name.
        """
        is_hidden = names != _PADDING
        totals = np.zeros(len(names), np.float32)
        while is_hidden.any():
            unfinished = np.flatnonzero(is_hidden.any(axis=1))
            open_slots = is_hidden[unfinished]
            scores = self._slot_scores(contexts, texts[unfinished], names[unfinished], open_slots)
            if self.settings.order == "surest":
                filled = scores.argmax(axis=1)
            else:
                filled = open_slots.argmax(axis=1)
            totals[unfinished] += scores[np.arange(len(unfinished)), filled]
            is_hidden[unfinished, filled] = False
        return totals

    def _slot_scores(
        self, contexts: np.ndarray, texts: np.ndarray, names: np.ndarray, is_hidden: np.ndarray
    ) -> np.ndarray:
        """The log-probability of the right piece in each hidden slot, and -inf in the others.

        Names that look the same so far, after the same text, share a pass through the network.
        In the first round, all those of one length do.
        """
        shown = np.where(is_hidden, self._special(MASK), names)
        _, distinct, pass_of_name = np.unique(
            np.column_stack([texts, shown]), axis=0, return_index=True, return_inverse=True
        )
        state_numbers = _running_numbers(is_hidden[distinct])
        rows, slots = np.nonzero(is_hidden)
        scores = np.full(shown.shape, -np.inf, np.float32)
        with devices.inference():
            states = self._slot_states(
                contexts, texts[distinct], shown[distinct], is_hidden[distinct]
            )
            scores[rows, slots] = self._log_probabilities(
                states, state_numbers[pass_of_name[rows], slots], names[rows, slots]
            )
        return scores

    def _slot_states(
        self, contexts: np.ndarray, texts: np.ndarray, shown: np.ndarray, is_hidden: np.ndarray
    ) -> torch.Tensor:
        """The final state of each hidden slot, row by row, of shape (slots, width)."""
        network, after_name = self.encoder.network, self._template.after_name
        name_starts = row_lengths(contexts)[texts]
        state_numbers = _running_numbers(is_hidden)
        states = network.words.new_empty(is_hidden.sum(), self.encoder.width)
        for passes in batching.by_length(name_starts + row_lengths(shown) + len(after_name)):
            parts = [contexts[texts[passes]], shown[passes], np.tile(after_name, (len(passes), 1))]
            batch = self._batch(np.hstack(parts).astype(np.int64), name_starts[passes])
            rows, slots = np.nonzero(is_hidden[passes])
            targets = state_numbers[passes[rows], slots]
            places = name_starts[passes[rows]] + slots
            # Stacked, so that they go to the device in one copy.
            target, row, place = devices.tensor(np.stack([targets, rows, places]))
            states[target] = network(batch)[row, place]
        return states

    def _batch(self, table: np.ndarray, name_starts: np.ndarray) -> Batch:
        """Lay out a text and a field of study as `Batch.of` would, but for all rows at once.

        `table` may have padding between a row's pieces, which is squeezed out.
        """
        places = np.arange(row_lengths(table).max())
        mask = places < row_lengths(table)[:, None]
        tokens = np.zeros(mask.shape, np.int64)
        tokens[mask] = table[table != _PADDING]
        is_field = (places >= name_starts[:, None]) & self.knows_fields
        return Batch(
            tokens=devices.tensor(tokens),
            types=devices.tensor(np.where(is_field, SpanType.FIELD, SpanType.TEXT)),
            spans=devices.tensor(is_field.astype(np.int64)),
            offsets=devices.tensor(np.where(is_field, places - name_starts[:, None], places)),
            mask=devices.tensor(mask),
        )

    def _log_probabilities(
        self, states: torch.Tensor, state_numbers: np.ndarray, pieces: np.ndarray
    ) -> np.ndarray:
        """The log-probability of each `pieces[i]` at the state `states[state_numbers[i]]`."""
        order = np.argsort(state_numbers)
        chunk_starts = range(_SLOTS_AT_ONCE, len(states), _SLOTS_AT_ONCE)
        splits = np.searchsorted(state_numbers[order], chunk_starts).tolist()
        lookups = devices.tensor(np.stack([state_numbers % _SLOTS_AT_ONCE, pieces])[:, order])
        chunks = zip(states.split(_SLOTS_AT_ONCE), lookups.tensor_split(splits, 1), strict=True)
        sorted_scores = [
            self.encoder.network.logits(chunk).log_softmax(1)[rows, columns]
            for chunk, (rows, columns) in chunks
        ]
        return torch.cat(sorted_scores).cpu().numpy()[np.argsort(order)]

    @cached_property
    def _template(self) -> _Template:
        full_stop, prompt = self._tokenize([".", self.settings.prompt])
        if self.knows_fields:
            return _Template([], full_stop + prompt if prompt else [], [])
        return _Template(
            self._special("[CLS]"), full_stop + prompt, full_stop + self._special("[SEP]")
        )

    @property
    def _text_room(self) -> int:
        """It is the same for every name, so that all are scored on the same words."""
        positions = self.encoder.network.config.max_position_embeddings
        return positions - sum(map(len, self._template)) - LONGEST_NAME

    def _special(self, token: str) -> list[int]:
        """A list of the token's id, which is empty if the tokenizer lacks it."""
        piece = self.encoder.tokenizer.token_to_id(token)
        return [] if piece is None else [piece]

    def _tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        encodings = self.encoder.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [encoding.ids for encoding in encodings]


def row_lengths(table: np.ndarray) -> np.ndarray:
    """The number of pieces in each row of names or contexts."""
    return (table != _PADDING).sum(axis=1)


def _padded_table(rows: list[list[int]], width: int) -> np.ndarray:
    padded = [row + [_PADDING] * (width - len(row)) for row in rows]
    return np.array(padded, np.int32).reshape(len(rows), width)


def _running_numbers(marks: np.ndarray) -> np.ndarray:
    """Number the marked cells of a table from 0, row by row."""
    return np.cumsum(marks).reshape(marks.shape) - 1
