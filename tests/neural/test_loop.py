from dataclasses import replace

import numpy as np
import pytest
import torch

from papertag import PapertagError
from papertag.neural import batching, devices, loop
from papertag.storage import checkpoints

SETTINGS = loop.LoopSettings(epochs=4, batch_size=4, learning_rate=0.1, check_every=2)
INPUTS = torch.linspace(-1, 1, 40).reshape(20, 2)


def linear_network():
    with devices.seeded(0):
        return torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(2, 1))


def task(network, before_step=lambda: None, **options):
    def loss(batch, random):
        before_step()
        return (network(INPUTS[batch]).float() - 3 - random.random()).square().mean()

    return loop.Task(name="Fitting", lengths=np.arange(20), loss=loss, **options)


def weights(network):
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach().clone()


def test_it_stops_early_and_keeps_the_best_weights():
    network, scores, validated = linear_network(), iter([1, 5, 2, 3, 9]), []

    def validate():
        validated.append(weights(network))
        return next(scores)

    impatient = replace(SETTINGS, patience=2)
    assert loop.train(network, task(network, validate=validate), impatient, 0) == 5
    assert (
        len(validated) == 4
        and weights(network).equal(validated[1])
        and not validated[1].equal(validated[3])
    )


def test_averaged_weights_are_the_mean_of_the_snapshots():
    plain, snapshots = linear_network(), []

    def take_snapshot():
        snapshots.append(weights(plain))
        return 0

    loop.train(plain, task(plain, validate=take_snapshot), SETTINGS, 0)
    averaged = linear_network()
    loop.train(averaged, task(averaged, average_from=0.5), SETTINGS, 0)
    assert len(snapshots) == 10
    assert weights(averaged).allclose(torch.stack(snapshots[5:]).mean(dim=0), atol=1e-6)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)

    def run(data, stop_at=None):
        network, steps = linear_network(), []

        def step():
            if len(steps) == stop_at:
                raise KeyboardInterrupt
            steps.append(1)

        with checkpoints.checkpoints_in(tmp_path / "kept", lambda: [data]):
            loop.train(network, task(network, step, average_from=0.2), SETTINGS, 0)
        return weights(network).tolist(), len(steps)

    unbroken, _ = run(b"data")
    for data, steps_left in [(b"data", 13), (b"other data", 20)]:
        with pytest.raises(KeyboardInterrupt):
            run(b"data", stop_at=7)
        assert run(data) == (unbroken, steps_left)
        assert not (tmp_path / "kept").exists()
    with pytest.raises(KeyboardInterrupt):
        run(b"data", stop_at=7)
    next((tmp_path / "kept").iterdir()).write_bytes(b"cut short")
    with pytest.raises(PapertagError, match="checkpoint is damaged"):
        run(b"data")


def test_other_files_beside_the_checkpoints_stay(tmp_path):
    (tmp_path / "my.checkpoint").touch()
    with checkpoints.checkpoints_in(tmp_path, lambda: [b"data"]):
        checkpoints.file_for("stage").touch()
    assert [path.name for path in tmp_path.iterdir()] == ["my.checkpoint"]


def test_divergence_is_reported():
    network = linear_network()
    broken = replace(task(network), loss=lambda *_: network(INPUTS).sum() * np.nan)
    with pytest.raises(PapertagError, match="diverged"):
        loop.train(network, broken, SETTINGS, 0)


def test_the_callers_random_numbers_are_left_alone():
    before = torch.get_rng_state()
    network = linear_network()
    loop.train(network, task(network), SETTINGS, 0)
    assert torch.get_rng_state().equal(before)


def test_an_absent_device_is_named(monkeypatch):
    monkeypatch.setenv("PAPERTAG_DEVICE", "abacus")
    with pytest.raises(PapertagError, match=r"'abacus'. This computer has: .*cpu"):
        devices.device()


@pytest.mark.parametrize("seed", range(5))
def test_batches_hold_each_example_once_with_little_padding(seed):
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 500, random.integers(600, 3000))
    for batches in (batching.shuffled(lengths, 32, random), list(batching.by_length(lengths))):
        assert sorted(np.hstack(batches)) == list(range(len(lengths)))
        assert sum(lengths[batch].max() * len(batch) for batch in batches) < 1.25 * lengths.sum()


@pytest.mark.parametrize(("may_keep_start", "is_kept"), [(True, True), (False, False)])
def test_the_starting_weights_can_be_the_best(may_keep_start, is_kept):
    network = linear_network()
    start = weights(network)

    def nearness():
        return -float((weights(network) - start).norm())

    loop.train(
        network, task(network, validate=nearness, may_keep_start=may_keep_start), SETTINGS, 0
    )
    assert weights(network).equal(start) == is_kept
