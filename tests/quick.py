"""Training any method in a moment."""

import tempfile
from functools import cache

import papertag

_SMALL = {"width": 16, "inner_width": 16, "cls_tokens": 2, "layers": 1, "length": 32}
_SMALL |= {"batch_size": 32, "epochs": 8, "learning_rate": 0.01}
SETTINGS = {"transformer": _SMALL, "match": _SMALL}
ENCODERS = {  # the function of `tiny` that makes each method's
    "oagbert": "bert",
    "zeroshot": "bert",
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
    return _folder(kind).name


def train(papers, vocabulary=None, *, method, settings=None, **options):
    if method in ENCODERS:
        options.setdefault("encoder", encoder(ENCODERS[method]))
    settings = SETTINGS.get(method, {}) | (settings or {})
    return papertag.train(papers, vocabulary, method=method, settings=settings, **options)
