"""Training any method in a moment."""

import tempfile
from functools import cache

import papertag

_SMALL = {"width": 16, "inner_width": 16, "cls_tokens": 2, "layers": 1, "length": 32}
_SMALL |= {"batch_size": 32, "epochs": 8, "learning_rate": 0.01}
SETTINGS = {"transformer": _SMALL, "match": _SMALL}
PRETRAINED = {"oagbert"}
NEURAL = {*SETTINGS, *PRETRAINED}


@cache
def _encoder():
    from tests import tiny

    folder = tempfile.TemporaryDirectory()
    return folder, tiny.bert(folder.name)


def train(papers, vocabulary=None, *, method, settings=None, **options):
    if method in PRETRAINED:
        options["encoder"] = _encoder()[1]
    settings = SETTINGS.get(method, {}) | (settings or {})
    return papertag.train(papers, vocabulary, method=method, settings=settings, **options)
