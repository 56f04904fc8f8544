"""The small Transformer of BertXML and MATCH: several [CLS] tokens, and a logit for each label."""

from typing import cast

import torch
from torch import nn
from torch.nn import functional

from papertag.neural.blocks import merge_heads, split_heads

_DAMPING = 0.1
_LABEL_SCALE = 3.0
_CLS_DEVIATION = 0.3  # enough for the [CLS] tokens to attend to different words


class MultiCls(nn.Module):
    """A Transformer over `tokens` kinds of token, with a classifier for `labels` labels.

    As in the authors' code, nothing is normalised, and after the `layers` blocks comes one more
    that updates only the [CLS] tokens.
    """

    def __init__(
        self,
        tokens: int,
        labels: int,
        *,
        length: int,
        cls_tokens: int,
        width: int,
        layers: int,
        heads: int,
        inner_width: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.empty(tokens, width))
        self.cls = nn.Parameter(torch.empty(cls_tokens, width))
        self.positions = nn.Parameter(torch.empty(cls_tokens + length, width))
        self.dropout = nn.Dropout(dropout)
        self.blocks = nn.ModuleList(
            _Block(width, heads, inner_width, dropout) for _ in range(layers + 1)
        )
        self.dense = nn.Linear(cls_tokens * width, cls_tokens * width)
        self.output = nn.Linear(cls_tokens * width, labels)
        for weight in self.parameters():
            if weight.ndim > 1:
                nn.init.xavier_uniform_(weight)
            else:
                nn.init.zeros_(weight)

    @torch.no_grad()
    def start_as_mean_of_tokens(self) -> None:
        """Make each [CLS] state start near the mean of the tokens' embeddings.

        Random blocks would scramble good starting embeddings, and take many epochs to stop.
        """
        self.positions.mul_(_DAMPING)
        self.cls.normal_(0, _CLS_DEVIATION)
        blocks = cast(list[_Block], list(self.blocks))
        for block in blocks:
            block.merge.weight.mul_(_DAMPING)
            block.narrow.weight.mul_(_DAMPING)
        nn.init.eye_(blocks[-1].value.weight)
        nn.init.eye_(blocks[-1].merge.weight)

    @torch.no_grad()
    def start_outputs_at(self, label_vectors: torch.Tensor) -> None:
        """Make each logit start by comparing the mean [CLS] state with a vector (labels, width)."""
        for_each_cls = label_vectors.repeat(1, len(self.cls)) / len(self.cls)
        # The dense layer is random, so its transpose roughly undoes it.
        self.output.weight.mul_(_DAMPING).add_(_LABEL_SCALE * for_each_cls @ self.dense.weight.T)

    def encode(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """From tokens and their mask (papers, length) to states (papers, cls_tokens, width)."""
        cls_tokens = len(self.cls)
        words = functional.embedding(tokens, self.embeddings)
        states = torch.cat([self.cls.expand(len(tokens), -1, -1), words], dim=1)
        states = self.dropout(states + self.positions[: states.shape[1]])
        mask = functional.pad(mask, (cls_tokens, 0), value=True)
        *full_blocks, last_block = self.blocks
        for block in full_blocks:
            states = block(states, states, mask)
        return last_block(states[:, :cls_tokens], states, mask)

    def classify(self, encoded: torch.Tensor) -> torch.Tensor:
        """From the result of `encode` to logits (papers, labels)."""
        hidden = self.dense(functional.elu(encoded.flatten(1)))
        return self.output(functional.elu(hidden))


class _Block(nn.Module):
    """Attention and a feed-forward layer, each with a residual connection."""

    def __init__(self, width: int, heads: int, inner_width: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = nn.Dropout(dropout)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.merge = nn.Linear(width, width)
        self.widen = nn.Linear(width, inner_width)
        self.narrow = nn.Linear(inner_width, width)

    def forward(
        self, states: torch.Tensor, context: torch.Tensor, mask: torch.Tensor
    ) -> torch.Tensor:
        """Update `states`, which attend to the tokens of `context` that `mask` marks."""
        states = states + self.dropout(self.merge(self._attend(states, context, mask)))
        return states + self.dropout(self.narrow(functional.relu(self.widen(states))))

    def _attend(
        self, states: torch.Tensor, context: torch.Tensor, mask: torch.Tensor
    ) -> torch.Tensor:
        """Written out, since on a CPU torch's own attention takes twice as long for such heads."""
        queries = split_heads(self.query(states), self.heads)
        keys = split_heads(self.key(context), self.heads)
        values = split_heads(self.value(context), self.heads)
        scores = (queries * queries.shape[-1] ** -0.5) @ keys.transpose(2, 3)
        log_mask = mask[:, None, None].to(scores.dtype).log()  # minus infinity at the padding
        attention = (scores + log_mask).softmax(dim=-1)
        if self.training:  # one pattern of dropout serves all the papers, at a fraction of the cost
            attention = attention * self.dropout(torch.ones_like(attention[0]))
        return merge_heads(attention @ values)
