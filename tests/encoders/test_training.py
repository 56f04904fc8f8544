"""What `train_encoder` does for every recipe: its arguments, its folder and its checkpoints."""

import polars as pl
import pytest

import papertag
from papertag import Paper, PapertagError
from papertag.cli import main
from papertag.encoders.origin import Origin
from papertag.neural import loop
from papertag.neural.oagbert import adaptation, checkpoint
from tests import planted, quick

PAPERS = planted.corpus(40)


@pytest.fixture
def train(tmp_path):
    def train(name="out", papers=PAPERS, recipe="oagbert", **options):
        out = tmp_path / name
        papertag.train_encoder(papers, out, recipe=recipe, encoder=quick.encoder(), **options)
        return out

    return train


def files_in(folder):
    return Origin.of_folder(folder).files


def test_strings_dicts_and_frames_train_as_papers_do(train):
    titles = [paper.title for paper in PAPERS[:6]]
    expected = files_in(train("papers", [Paper(str(n), title) for n, title in enumerate(titles)]))
    assert files_in(train("strings", titles)) == expected
    assert files_in(train("dicts", [{"title": title} for title in titles])) == expected
    assert files_in(train("frame", pl.DataFrame({"title": titles}))) == expected


def test_a_stopped_run_leaves_no_encoder_and_resumes(train, tmp_path, monkeypatch):
    unbroken = train("unbroken")
    calls, token_losses = [], adaptation._token_losses

    def stop_at_the_fifth_call(*arguments):
        calls.append(None)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return token_losses(*arguments)

    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(adaptation, "_token_losses", stop_at_the_fifth_call)
    with pytest.raises(KeyboardInterrupt):
        train(checkpoints=tmp_path / "kept")
    assert {path.name for path in tmp_path.iterdir()} == {"unbroken", "kept"}
    resumed = train(checkpoints=tmp_path / "kept")
    assert len(calls) == 5 + 5  # three steps are left, between two checks
    assert files_in(resumed) == files_in(unbroken)
    assert {path.name for path in tmp_path.iterdir()} == {"unbroken", "out"}


def test_a_failed_write_leaves_nothing(train, tmp_path, monkeypatch):
    def save_to_a_full_disk(encoder, folder):
        (folder / "config.json").touch()
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(checkpoint, "save", save_to_a_full_disk)
    with pytest.raises(PapertagError, match=r"could not write .*No space"):
        train()
    assert not list(tmp_path.iterdir())


def test_only_an_empty_folder_is_replaced(train, tmp_path):
    (tmp_path / "out").mkdir()
    train(papers=PAPERS[:1])
    with pytest.raises(PapertagError, match="Name a new or empty folder"):
        train()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "other"}, "unknown recipe 'other'. Choose from: .*oagbert"),
        ({"use": ["references"]}, "cannot use 'references'"),
        ({"papers": []}, "no papers"),
        ({"papers": [Paper("1"), Paper("2", "zzz")]}, "a word that the encoder knows"),
        ({"name": "no/where"}, "there is no folder"),
    ],
)
def test_mistakes_are_named(train, options, message):
    with pytest.raises(PapertagError, match=message):
        train(**options)


def test_the_command_equals_the_function(train, tmp_path):
    papers, out = tmp_path / "papers.jsonl", tmp_path / "typed"
    papertag.write_papers(PAPERS, papers)
    command = ["encoder", "train", str(papers), "--encoder", quick.encoder(), "--out", str(out)]
    with pytest.raises(SystemExit, match="0"):
        main(
            [*command, "--recipe", "oagbert", "--use", "venue", "--set", "epochs=1", "--seed", "3"]
        )
    assert files_in(out) == files_in(train(use=["venue"], settings={"epochs": 1}, seed=3))


def test_there_is_no_training_without_an_encoder(tmp_path):
    with pytest.raises(PapertagError, match="cannot be none"):
        papertag.train_encoder(PAPERS, tmp_path / "out", recipe="oagbert", encoder="none")
