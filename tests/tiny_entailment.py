"""An NLI model with weights set by hand, for the named papers of `planted`."""

import torch
from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

from tests import planted, tiny


def nli(folder, outputs=("neutral", "contradiction", "entailment")):
    """A pair entails if it names one topic only, so a paper entails its own and no other."""
    topics, width = len(planted.TOPICS), 8
    config = BertConfig(
        vocab_size=len(tiny.PIECES),
        hidden_size=width,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=1,
        max_position_embeddings=64,
        id2label=dict(enumerate(outputs)),
    )
    with torch.random.fork_rng():
        model = BertForSequenceClassification(config).requires_grad_(False)
    for name, weight in model.named_parameters():
        weight.fill_(name.endswith("LayerNorm.weight"))
    # Each topic's name has an axis, and all other pieces share the next.
    axes = [planted.TOPICS.index(own) if own in planted.TOPICS else topics for own in tiny.PIECES]
    model.get_input_embeddings().weight.copy_(torch.eye(width)[axes])
    # Attention averages the names. After the norm an axis is 2.6 if alone, and 1.7 if one of two.
    attention = model.bert.encoder.layer[0].attention
    attention.self.query.bias[0] = 1
    attention.self.key.weight[0, :topics] = 20
    attention.self.value.weight.copy_(torch.eye(width))
    attention.output.dense.weight.copy_(100 * torch.eye(width))
    model.bert.pooler.dense.weight.copy_(10 * torch.eye(width))
    model.bert.pooler.dense.bias.fill_(-22)
    entails = [own.lower() for own in outputs].index("entailment")
    model.classifier.weight[entails, :topics] = 4
    model.classifier.bias[entails] = 4 * (topics - 1)
    model.save_pretrained(folder)
    BertTokenizer(vocab={piece: n for n, piece in enumerate(tiny.PIECES)}).save_pretrained(folder)
    return folder
