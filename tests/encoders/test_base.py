import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from papertag import progress
from papertag.encoders.base import encode_in_batches
from tests import planted, quick
from tests.encoders.folders import load_stored

WITHOUT_THE_EXTRA = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "huggingface_hub"]))
import papertag
from papertag.encoders.base import load_encoder
from papertag.encoders.labels import LabelVectors
from papertag.encoders.origin import Origin
from papertag.errors import MissingExtraError

origin = Origin.from_state(Origin("lab/encoder", "a" * 40).to_state(), {})
embed, train = papertag.embed_papers, papertag.train_encoder
for call in [
    lambda: load_encoder(origin),
    lambda: Origin.find("lab/encoder"),
    lambda: embed([]),
    lambda: train([], "out", recipe="specter"),
    *(lambda name=name: papertag.train([], method=name) for name in sys.argv[1:]),
]:
    try:
        call()
    except MissingExtraError as error:
        print(error)
"""


@pytest.fixture(scope="module")
def encoder():
    return load_stored(quick.encoder())


def test_without_torch_the_package_imports_and_each_use_names_the_extra():
    command = [sys.executable, "-c", WITHOUT_THE_EXTRA, "transformer", "match", "oagbert"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout.count('pip install "papertag[neural]"') == 7, result.stderr


@pytest.mark.parametrize("unit", [False, True])
def test_batches_of_papers_or_of_texts_give_the_vectors_of_one_call(encoder, unit):
    papers = planted.corpus(10)
    expected = encoder.paper_vectors(papers, 16, unit=unit)
    for inputs in (papers, encoder.paper_texts(papers)):
        vectors = encode_in_batches(
            encoder, inputs, 16, what=None, unit=unit, dtype=np.float32, batch_size=4
        )
        assert vectors == pytest.approx(expected, abs=1e-5)


def test_progress_is_reported_for_each_batch_unless_it_is_unnamed(encoder):
    events = []

    @contextmanager
    def display(description, total):
        events.append((description, total))
        yield events.append

    with progress.shown_by(display):
        encode_in_batches(encoder, ["botany"] * 5, 16, what="labels", batch_size=2)
        encode_in_batches(encoder, ["botany"] * 5, 16, what=None)
    assert events == [("Encoding the labels", 5), 2, 2, 1]


def test_no_texts_give_an_empty_array_of_the_right_width(encoder):
    vectors = encode_in_batches(encoder, [], 16, what=None)
    assert (vectors.shape, vectors.dtype) == ((0, 64), np.float16)
