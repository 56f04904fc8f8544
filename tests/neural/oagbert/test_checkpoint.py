"""The network, and the three kinds of folder that it is loaded from."""

import json
import math
import shutil

import numpy as np
import pytest
import safetensors.torch
import torch
from torch.nn import functional
from transformers import BertForMaskedLM

from papertag import PapertagError
from papertag.neural.devices import device
from papertag.neural.oagbert import checkpoint
from papertag.neural.oagbert.layout import Batch, Layout, LayoutSettings, Span, SpanType
from tests import tiny
from tests.neural.oagbert.folders import (
    HEADS,
    LAYERS,
    WIDTH,
    load,
    released_weights,
    write_released,
)

SPANS = [(SpanType.TEXT, [5, 6, 7]), (SpanType.VENUE, [8, 9]), (SpanType.AUTHOR, [10, 11])]
PAPER = Layout.of(SPANS, 512)


@torch.no_grad()
def states(encoder, layout=PAPER):
    return encoder.network(Batch.of([layout]))[0].cpu()


def reference(weights, tokens, types, first, second):
    """The released forward pass, written out for one paper: its states and its logits."""

    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = x - x.mean(-1, keepdim=True)
        x = x / (x.square().mean(-1, keepdim=True) + 1e-12).sqrt()
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def gelu(x):
        return x * (1 + torch.erf(x / math.sqrt(2))) / 2

    words, kinds, places = (
        weights[f"bert.embeddings.{name}_embeddings.weight"]
        for name in ("word", "token_type", "position")
    )
    h = words[tokens] + kinds[types] + places[first] + places[second]
    h = norm(h, "bert.embeddings.LayerNorm")
    for layer in (f"bert.encoder.layer.{n}" for n in range(LAYERS)):
        x = norm(h, f"{layer}.PreAttentionLayerNorm")
        parts = [dense(x, f"{layer}.attention.self.{name}") for name in ("query", "key", "value")]
        heads = zip(*(part.chunk(HEADS, 1) for part in parts), strict=True)
        attended = [(q @ k.T / math.sqrt(WIDTH / HEADS)).softmax(1) @ v for q, k, v in heads]
        h = h + dense(torch.cat(attended, 1), f"{layer}.attention.output.dense")
        x = norm(h, f"{layer}.PostAttentionLayerNorm")
        h = h + dense(gelu(dense(x, f"{layer}.intermediate.dense_act")), f"{layer}.output.dense")
    h = norm(h, "bert.encoder.FinalLayerNorm")
    x = gelu(dense(h, "cls.predictions.transform.dense_act"))
    x = norm(x, "cls.predictions.transform.LayerNorm")
    return h, x @ words.T + weights["cls.predictions.bias"]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return tiny.bert(tmp_path_factory.mktemp("bert"), head=True)


def test_the_released_layout_runs_as_the_reference_does(tmp_path):
    weights = released_weights()
    encoder = load(write_released(tmp_path, weights))
    columns = (PAPER.tokens, PAPER.types, PAPER.spans, PAPER.offsets)
    expected, logits = reference(weights, *(column.tolist() for column in columns))
    torch.testing.assert_close(states(encoder), expected)
    torch.testing.assert_close(encoder.network.logits(expected.to(device())).cpu(), logits)
    assert encoder.vectors([PAPER])[0] == pytest.approx(expected.mean(0).numpy(), abs=1e-5)
    [layout] = encoder.layouts([[Span(SpanType.TEXT, "W0X0 w0x1")]], LayoutSettings())
    assert layout.tokens.tolist() == [5, 6]


def test_the_released_second_table_has_no_effect_but_a_type_has(tmp_path):
    weights = released_weights()
    encoder = load(write_released(tmp_path, weights))
    weights["bert.embeddings.position_embeddings_second.weight"].normal_()
    assert torch.equal(states(load(write_released(tmp_path, weights))), states(encoder))
    retyped = PAPER._replace(span_types=np.array([SpanType.TEXT, SpanType.FIELD, SpanType.AUTHOR]))
    assert not torch.allclose(states(encoder, retyped), states(encoder), atol=1e-3)


def test_a_plain_bert_reads_text_as_it_did(bert):
    encoder, text = load(bert), Layout.of(SPANS[:1], 512)
    original = BertForMaskedLM.from_pretrained(bert)(
        torch.tensor([[5, 6, 7]]), output_hidden_states=True
    )
    final = states(encoder, text)
    torch.testing.assert_close(final, original.hidden_states[-1][0])
    torch.testing.assert_close(encoder.network.logits(final.to(device())).cpu(), original.logits[0])
    assert encoder.network.config.trained_head


def test_a_missing_head_is_made(tmp_path):
    encoder = load(tiny.bert(tmp_path))
    logits = encoder.network.logits(states(encoder).to(device())).cpu()
    assert not encoder.network.config.trained_head
    assert functional.cross_entropy(logits, torch.tensor(PAPER.tokens).long()).isfinite()


def test_saving_changes_nothing(bert, tmp_path_factory):
    for source in (bert, write_released(tmp_path_factory.mktemp("v2"), released_weights())):
        encoder, folder = load(source), tmp_path_factory.mktemp("saved")
        checkpoint.save(encoder, folder)
        assert load(folder).network.config == encoder.network.config
        assert torch.equal(states(load(folder)), states(encoder))


def test_special_tokens_in_a_text_are_only_text(bert):
    [layout] = load(bert).layouts([[Span(SpanType.TEXT, "[MASK] w0x0 [SEP]")]], LayoutSettings())
    assert set(layout.tokens) == {tiny.PIECES.index("[UNK]"), 5}


def test_a_vector_does_not_depend_on_its_batch(bert):
    encoder, random = load(bert), np.random.default_rng(0)
    texts = [random.integers(5, 99, size).tolist() for size in (3, 60, 0, 17, 1)]
    layouts = [Layout.of([(SpanType.TEXT, text)], 64) for text in texts]
    alone = np.concatenate([encoder.vectors([layout]) for layout in layouts])
    assert encoder.vectors(layouts) == pytest.approx(alone, abs=1e-5)
    assert alone.any(axis=1).tolist() == [True, True, False, True, True]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "roberta"}, "starts from a plain BERT .* model_type 'roberta'"),
        ({"hidden_act": "relu"}, "hidden_act 'relu'"),
        ({"intermediate_size": 7}, "damaged: weights do not fit"),
        ({"num_attention_heads": 5}, "damaged: the sizes"),
        ({"num_hidden_layers": 3}, "damaged: it lacks 'blocks.2"),
    ],
)
def test_an_unusable_config_is_named(bert, tmp_path, change, message):
    config = shutil.copytree(bert, tmp_path / "copy") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(PapertagError, match=message):
        load(config.parent)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_file_cut_short_is_reported(bert, tmp_path, name):
    file = shutil.copytree(bert, tmp_path / "copy") / name
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(PapertagError, match="the encoder 'copy' is damaged"):
        load(file.parent)


def test_weights_must_be_finite_tensors_and_nothing_else(bert, tmp_path):
    with pytest.raises(PapertagError, match=r"damaged: Weights only load failed$"):
        load(write_released(tmp_path, released_weights() | {"options": LayoutSettings()}))
    file = shutil.copytree(bert, tmp_path / "copy") / "model.safetensors"
    weights = safetensors.torch.load(file.read_bytes())
    safetensors.torch.save_file({name: weight * math.nan for name, weight in weights.items()}, file)
    with pytest.raises(PapertagError, match="not finite"):
        load(file.parent)
