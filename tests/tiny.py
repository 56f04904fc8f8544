"""A BERT with random weights, small enough to train in a test."""

import torch
from transformers import BertConfig, BertForMaskedLM, BertModel, BertTokenizer

from tests import planted

SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
PIECES = [
    *SPECIAL,
    *(f"{field}{topic}x{n}" for field in "wvar" for topic in range(6) for n in range(8)),
    *(f"filler{n}" for n in range(30)),
    *planted.TOPICS,
    *["natural", "science"],
]


def bert(folder, *, head=False, width=64, seed=0):
    """Write it as the hub would hold it, and return the folder.

    Each word, venue, author, reference and label name of `planted` is one piece, and any other
    word is unknown. `head` adds the masked-LM head.
    """
    config = BertConfig(
        vocab_size=len(PIECES),
        hidden_size=width,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=2 * width,
        max_position_embeddings=64,
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = (BertForMaskedLM if head else BertModel)(config)
        # As in a trained model, a word says more than its place does.
        torch.nn.init.normal_(model.get_input_embeddings().weight, std=0.1)
    model.save_pretrained(folder)
    BertTokenizer(vocab={piece: n for n, piece in enumerate(PIECES)}).save_pretrained(folder)
    return folder


def masked_bert(folder):
    """A masked LM set by hand: it fills a gap with the topic names that stand around it."""
    sizes = {"hidden_size": 16, "intermediate_size": 1, "max_position_embeddings": 64}
    config = BertConfig(vocab_size=len(PIECES), num_hidden_layers=1, num_attention_heads=1, **sizes)
    model = BertForMaskedLM(config).requires_grad_(False)
    for name, weights in model.named_parameters():
        weights.fill_(name.endswith("LayerNorm.weight"))
        if name.endswith(
            ("value.weight", "attention.output.dense.weight", "transform.dense.weight")
        ):
            torch.nn.init.eye_(weights)
    axes = [planted.TOPICS.index(own) if own in planted.TOPICS else 6 for own in PIECES]
    model.get_input_embeddings().weight.copy_(torch.eye(16)[axes])
    model.cls.predictions.bias.copy_(torch.linspace(0, -1, len(PIECES)))  # no ties
    model.save_pretrained(folder)
    BertTokenizer(vocab={piece: n for n, piece in enumerate(PIECES)}).save_pretrained(folder)
    return folder
