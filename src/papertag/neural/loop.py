"""The training loop of every network: AdamW, with early stopping, averaging and checkpoints.

Each step has its own seed, so a resumed run gives the same weights as an unbroken one.
"""

import logging
import math
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn

from papertag import progress
from papertag.errors import InputError, PapertagError
from papertag.neural import batching
from papertag.neural.devices import device, mixed_precision, seeded
from papertag.settings import Settings, between
from papertag.storage import checkpoints
from papertag.storage.atomic import replacing

log = logging.getLogger(__name__)

Weights = dict[str, torch.Tensor]

WARM_UP = 0.1  # of the steps

_SECONDS_BETWEEN_CHECKPOINTS = 60.0


@dataclass(frozen=True, kw_only=True)
class LoopSettings(Settings):
    """The defaults suit fine-tuning a pretrained encoder. See docs/methods/training-loop.md."""

    epochs: int = between(1, 100_000, default=3)
    batch_size: int = between(1, 100_000, default=32)
    learning_rate: float = between(0, 1, default=5e-5)
    check_every: int = between(1, 10**9, default=100)  # steps between validations
    patience: int = between(1, 10**9, default=10)  # validations without a gain, before stopping
    mixed_precision: bool = True


@dataclass(frozen=True, kw_only=True)
class Task:
    """What a network is to learn, and the choices of a method that its user cannot set.

    Attributes:
        name: Shown with the progress. It also tells the checkpoints of a job's stages apart.
        lengths: The number of tokens in each example.
        loss: From the numbers of a batch's examples, and a generator, to the batch's loss.
        groups: The group of each example. A batch holds only one group.
        budget: The number of tokens after which to end, if the epochs hold more.
        validate: Scores the network as it is. The weights that score highest are kept.
        may_keep_start: Whether the starting weights are scored too, and kept unless beaten.
        rates: Learning rates that differ from the setting, by the name of a submodule.
        frozen_epochs: The number of epochs for which a submodule stays frozen, by its name.
        weight_decay: AdamW's, for all but biases and norms.
        warm_up: The share of the steps over which the learning rate rises. It then falls
            linearly to 0. With None it is constant.
        clip: The largest norm of a gradient. None allows five times the largest recent norm.
        average_from: The share of the steps after which the weights are averaged.
    """

    name: str
    lengths: np.ndarray
    loss: Callable[[np.ndarray, np.random.Generator], torch.Tensor]
    groups: np.ndarray | None = None
    budget: float = math.inf
    validate: Callable[[], float] | None = None
    may_keep_start: bool = False
    rates: dict[str, float] = field(default_factory=dict)
    frozen_epochs: dict[str, float] = field(default_factory=dict)
    weight_decay: float = 0.01
    warm_up: float | None = WARM_UP
    clip: float | None = 1.0
    average_from: float = math.inf


def train(network: nn.Module, task: Task, settings: LoopSettings, seed: int) -> float:
    """Leave `network` on the device with its best weights, and return their validation score."""
    return _Trainer(network.to(device()), task, settings, seed).run()


def held_out_count(examples: int, most: int) -> int:
    """How many examples to validate on: one in 20, but more than `most` would be slow."""
    return min(examples // 20, most)


@dataclass
class _TrainerState:
    """All that a checkpoint holds, beside the network and the optimiser."""

    step: int = 0
    norms: list[float] = field(default_factory=lambda: [math.inf])  # of the last five gradients
    mean: Weights = field(default_factory=dict)
    snapshots: int = 0  # in the mean
    best: Weights = field(default_factory=dict)
    best_score: float = -math.inf
    checks_since_best: int = 0


class _Trainer:
    def __init__(self, network: nn.Module, task: Task, settings: LoopSettings, seed: int) -> None:
        self.network = network
        self.task = task
        self.settings = settings
        self.seed = seed
        groups = np.zeros(len(task.lengths), int) if task.groups is None else task.groups
        self.examples_by_group = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        self.steps_per_epoch = sum(
            math.ceil(len(examples) / settings.batch_size) for examples in self.examples_by_group
        )
        epochs = min(settings.epochs, task.budget / max(task.lengths.sum(), 1))
        self.steps = math.ceil(epochs * self.steps_per_epoch)
        if epochs < settings.epochs:
            log.info("The budget allows %.2f of the %d epochs.", epochs, settings.epochs)
        for submodule, frozen_epochs in task.frozen_epochs.items():
            if frozen_epochs >= epochs:
                log.warning("The %s stays frozen to the end.", submodule)
        self.optimiser = torch.optim.AdamW(self._parameter_groups(), eps=1e-10, fused=True)
        self.state = _TrainerState()
        self.checkpoint_file = checkpoints.file_for(task.name)
        self.saved_at = time.monotonic()

    def run(self) -> float:
        self._resume()
        state, settings = self.state, self.settings
        if self.task.may_keep_start and state.step == 0:
            self._average_and_validate()
        batches: list[np.ndarray] = []
        with progress.task(self.task.name, self.steps) as advance:
            advance(state.step)
            while state.step < self.steps and state.checks_since_best < settings.patience:
                epoch, batch_number = divmod(state.step, self.steps_per_epoch)
                if batch_number == 0 or not batches:
                    batches = self._epoch_batches(np.random.default_rng([self.seed, 0, epoch]))
                self._step(batches[batch_number])
                if state.step % settings.check_every == 0 or state.step == self.steps:
                    self._average_and_validate()
                self._save_if_due()
                advance(1)
        if final_weights := state.best or state.mean:
            self.network.load_state_dict(final_weights)
        self.network.eval().zero_grad()
        return state.best_score

    def _epoch_batches(self, random: np.random.Generator) -> list[np.ndarray]:
        batches = []
        for examples in self.examples_by_group:
            lengths = self.task.lengths[examples]
            for batch in batching.shuffled(lengths, self.settings.batch_size, random):
                batches.append(examples[batch])
        if len(self.examples_by_group) == 1:
            return batches
        return [batches[number] for number in random.permutation(len(batches))]

    def _parameter_groups(self) -> list[dict[str, Any]]:
        """The parameters, grouped by their peak learning rate and their weight decay."""
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in self.network.named_parameters():
            submodule = name.partition(".")[0]
            rate = self.task.rates.get(submodule, self.settings.learning_rate)
            decay = self.task.weight_decay if parameter.ndim > 1 else 0.0
            groups.setdefault((rate, decay), []).append(parameter)
        return [
            {"params": parameters, "peak": rate, "weight_decay": decay}
            for (rate, decay), parameters in groups.items()
        ]

    def _step(self, batch: np.ndarray) -> None:
        state = self.state
        self.network.train().zero_grad()
        for submodule, frozen_epochs in self.task.frozen_epochs.items():
            is_thawed = state.step >= frozen_epochs * self.steps_per_epoch
            self.network.get_submodule(submodule).requires_grad_(is_thawed)
        with seeded(self.seed, 1, state.step) as random:
            with mixed_precision(self.settings.mixed_precision):
                loss = self.task.loss(batch, random)
            loss.backward()
        max_norm = self.task.clip or 5 * max(state.norms)
        norm = float(nn.utils.clip_grad_norm_(self.network.parameters(), max_norm))
        if not math.isfinite(norm):
            raise PapertagError(f"training diverged at step {state.step}. Lower the learning_rate")
        state.norms = [*state.norms[-4:], min(norm, 2 * max_norm, 1.0) or 1.0]
        for group in self.optimiser.param_groups:
            group["lr"] = group["peak"] * self._schedule()
        self.optimiser.step()
        state.step += 1

    def _schedule(self) -> float:
        """The share of its peak that the learning rate has at this step."""
        if self.task.warm_up is None:
            return 1.0
        warm_up_steps = int(self.task.warm_up * self.steps)
        rising = (self.state.step + 1) / (warm_up_steps + 1)
        falling = (self.steps - self.state.step) / max(self.steps - warm_up_steps, 1)
        return min(rising, falling)

    @torch.no_grad()
    def _average_and_validate(self) -> None:
        """Score the weights, or their running mean. Training goes on from the weights."""
        state = self.state
        weights = self.network.state_dict()
        current = {name: weight.detach().clone() for name, weight in weights.items()}
        if state.step > self.task.average_from * self.steps:
            state.snapshots += 1
            mean, share = state.mean or current, 1 / state.snapshots
            state.mean = {name: mean[name].lerp(current[name], share) for name in current}
        if self.task.validate is None:
            return
        candidate = state.mean or current
        self.network.eval().load_state_dict(candidate)
        score = self.task.validate()
        self.network.load_state_dict(current)
        log.debug("%s: step %d of %d scores %.4f", self.task.name, state.step, self.steps, score)
        state.checks_since_best = 0 if score > state.best_score else state.checks_since_best + 1
        wins_tie = score == state.best_score and not self.task.may_keep_start
        if score > state.best_score or wins_tie:
            state.best, state.best_score = candidate, score

    def _save_if_due(self) -> None:
        path = self.checkpoint_file
        if not path or time.monotonic() - self.saved_at < _SECONDS_BETWEEN_CHECKPOINTS:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        parts = [self.network.state_dict(), self.optimiser.state_dict(), vars(self.state)]
        with replacing(path) as file:
            torch.save(parts, file)
        self.saved_at = time.monotonic()

    def _resume(self) -> None:
        path = self.checkpoint_file
        if not path or not path.exists():
            return
        try:
            weights, moments, state = torch.load(path, device(), weights_only=True)
            self.network.load_state_dict(weights)
            self.optimiser.load_state_dict(moments)
        except (EOFError, OSError, RuntimeError, pickle.UnpicklingError) as error:
            raise InputError(path, "the checkpoint is damaged. Delete it to start over") from error
        self.state = _TrainerState(**state)
        log.info("Resuming at step %d of %d.", self.state.step, self.steps)
