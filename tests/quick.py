"""Training any method in a moment, with small settings and tiny stand-in encoders."""

import tempfile
from functools import cache

import papertag

_SMALL_NETWORK = {
    "width": 16,
    "inner_width": 16,
    "cls_tokens": 2,
    "layers": 1,
    "length": 32,
    "batch_size": 32,
    "epochs": 8,
    "learning_rate": 0.01,
}
SETTINGS = {
    "transformer": _SMALL_NETWORK,
    "match": _SMALL_NETWORK,
    "micol": {"pairs": 64, "epochs": 1},
    "taxoclass": {
        "relevance": "entailment",  # the tiny encoder's cosines mean little
        "epochs": 6,
        "batch_size": 16,
        "learning_rate": 0.003,
        "core_papers": 120,
        "self_training_papers": 48,
    },
}
ENCODERS = {  # the function of `tiny` that makes each method's encoder
    "oagbert": "bert",
    "micol": "bert",
    "taxoclass": "bert",
    "probe": "masked_bert",
}
NEURAL = {"transformer", "match", *ENCODERS}


@cache
def _folder(kind):
    from tests import tiny

    folder = tempfile.TemporaryDirectory()
    getattr(tiny, kind)(folder.name)
    return folder


def encoder(kind="bert"):
    """The folder of a tiny pretrained model, which is made once."""
    return _folder(kind).name


def train(papers, vocabulary=None, *, method, settings=None, **options):
    """As `papertag.train`."""
    if method in ENCODERS:
        options.setdefault("encoder", encoder(ENCODERS[method]))
    settings = SETTINGS.get(method, {}) | (settings or {})
    if method == "taxoclass":
        settings.setdefault("nli_model", encoder("nli"))
    return papertag.train(papers, vocabulary, method=method, settings=settings, **options)
