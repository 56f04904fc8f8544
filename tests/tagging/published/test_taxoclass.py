from bisect import bisect
from collections import Counter, defaultdict
from statistics import median

import numpy as np
import pytest
import scipy.sparse as sp
import torch

import papertag
from papertag import Label, Paper, PapertagError, Vocabulary
from papertag.neural import loop
from papertag.neural.entailment import Entailment
from papertag.tagging.published import taxoclass
from papertag.tagging.published import taxoclass_mining as mining
from papertag.tagging.published.taxoclass_classifier import (
    CoreExamples,
    EgoGraphs,
    MatchingHead,
    SelfTrainingTargets,
)
from papertag.tagging.published.taxoclass_mining import ROOT, Taxonomy
from tests import planted, quick, tiny

PAPERS, NEW = planted.corpus(120, named=True), planted.corpus(60, seed=1, named=True)
SMALL = {"epochs": 6, "batch_size": 16, "learning_rate": 0.003, "head_learning_rate": 0.001}


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    nli = str(tiny.nli(tmp_path_factory.mktemp("nli")))

    def train(papers=PAPERS, vocabulary=None, checkpoints=None, **settings):
        return papertag.train(
            papers,
            vocabulary or planted.vocabulary(),
            method="taxoclass",
            encoder=quick.encoder(),
            settings=SMALL | {"nli_model": nli, "relevance": "entailment"} | settings,
            checkpoints=checkpoints,
        )

    return train


@pytest.fixture(scope="module")
def model(train):
    return train()


def taxonomy_of(parents):
    """From each class's list of parents."""
    labels = (Label(str(node), parents=[*map(str, above)]) for node, above in enumerate(parents))
    return Taxonomy.of(Vocabulary(labels))


def random_dag(random):
    above = (random.choice(n, random.integers(1, 3), replace=False).tolist() for n in range(4, 60))
    return [[], [], [], [], *above]


def test_the_search_keeps_2_4_and_9_and_looks_only_below_them():
    parents = [[n // 5 - 1] if n >= 5 else [] for n in range(5 + 25 + 125)]
    scores, asked = np.random.default_rng(0).random((3, len(parents))), []

    def relevance(papers, classes):
        asked.append([*zip(papers.tolist(), classes.tolist(), strict=True)])
        return scores[papers, classes]

    search = mining.TopDownSearch(taxonomy_of(parents).links(), relevance)
    queued = set(search.candidates(np.arange(3))["paper", "class"].rows())
    counts = Counter((paper, bisect([5, 30], node)) for paper, node in queued)
    for paper in range(3):
        assert [counts[paper, level] for level in range(3)] == [2, 4, 9]
    assert [len(pairs) for pairs in asked] == [3 * 5, 3 * 2 * 5, 3 * 4 * 5]  # one call a level
    assert all((paper, *parents[node]) in queued for paper, node in asked[1] + asked[2])


def slow_confidences(parents, relevance):
    """The confidence of each of one paper's candidates, by the paper's steps in plain loops."""

    def parents_of(node):
        return parents[node] or [ROOT]

    def children_of(parent):
        return {node for node in range(len(parents)) if parent in parents_of(node)}

    path_scores, frontier, level = {ROOT: 1}, [ROOT], 0
    while frontier:
        picked = {}
        for parent in frontier:
            children = sorted(
                children_of(parent) - set(path_scores), key=lambda node: -relevance[node]
            )
            for node in children[: level + 2]:
                best_above = max(path_scores.get(above, 0) for above in parents_of(node))
                picked[node] = relevance[node] * best_above
        frontier = sorted(picked, key=picked.get, reverse=True)[: (level + 1) ** 2 if level else 2]
        path_scores |= {node: picked[node] for node in frontier}
        level += 1
    confidences = {}
    for node in set(path_scores) - {ROOT}:
        siblings = set().union(*map(children_of, parents_of(node))) - {node}
        rivals = siblings | set(parents[node])
        confidences[node] = relevance[node] - max(relevance[rival] for rival in rivals)
    return confidences


@pytest.mark.parametrize("seed", range(3))
def test_core_classes_in_a_dag_agree_with_a_slow_reference(seed, monkeypatch):
    monkeypatch.setattr(mining, "_SEARCH_BATCH_SIZE", 16)
    random, asked = np.random.default_rng(seed), Counter()
    parents, scores = random_dag(random), random.random((30, 60))

    def relevance(papers, classes):
        asked.update(zip(papers, classes, strict=True))
        return scores[papers, classes]

    confident = defaultdict(dict)  # by class, and then by paper
    for paper, paper_scores in enumerate(scores):
        for node, confidence in slow_confidences(parents, paper_scores).items():
            if confidence > 0:
                confident[node][paper] = confidence
    expected = set()
    for node, by_paper in confident.items():
        middle = median(by_paper.values())
        expected |= {(paper, node) for paper in by_paper if by_paper[paper] >= middle}

    core = mining.core_classes(30, taxonomy_of(parents), relevance)
    assert set(zip(*core.nonzero(), strict=True)) == expected != set()
    assert set(asked.values()) == {1}


def test_a_judge_counts_as_much_as_the_confidence():
    cosines, verdicts = np.array([[0.9, 0], [0.8, 0], [0.7, 0], [0.6, 0]]), np.array([1, 4, 3, 2])
    arguments = (4, taxonomy_of([[], []]), lambda papers, classes: cosines[papers, classes])
    assert mining.core_classes(*arguments).nonzero()[0].tolist() == [0, 1]
    judged = mining.core_classes(*arguments, judge=lambda papers, _: verdicts[papers])
    assert judged.nonzero()[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(("all_ancestors", "top"), [(False, -1), (True, 1)])
def test_parents_are_positive_and_children_get_no_gradient(all_ancestors, top):
    parents = taxonomy_of([[], [], [0], [2], [3], [3], [2]]).parents
    core = sp.csr_array(np.array([[0, 0, 0, 1, 0, 1, 0]], np.float32))
    logits = torch.zeros(1, 7, requires_grad=True)
    CoreExamples([], core, parents, all_ancestors).loss(logits, np.arange(1)).backward()
    assert (-logits.grad).sign().tolist() == [[top, -1, 1, 1, 0, 1, -1]]


def test_the_targets_of_self_training_by_hand():
    targets, logits = SelfTrainingTargets(3, 1, 1), torch.tensor([[0.9], [0.6], [0.1]]).logit()
    targets.refresh((logits - 1) / 2, torch.tensor([[2.0]]), torch.ones(1), keep_shares=False)
    found = targets(np.arange(3)).ravel().tolist()
    assert found == pytest.approx([0.9861, 0.6632, 0.0107], abs=5e-5)


@pytest.mark.parametrize("keep_shares", [True, False])
def test_self_training_can_keep_a_rare_class_rare(keep_shares):
    logits = torch.tensor(
        np.random.default_rng(0).normal([0, -4], 1, (200, 2)), dtype=torch.float32
    )
    targets = SelfTrainingTargets(200, 2, 2)
    targets.refresh(logits, torch.eye(2), torch.zeros(1), keep_shares)
    growth = (targets(np.arange(200)).sum(dim=0) / logits.sigmoid().sum(dim=0)).tolist()
    assert growth == pytest.approx([1, 1], abs=0.01) if keep_shares else growth[1] > 1.5


def test_self_training_that_does_harm_is_undone(train, monkeypatch):
    forward = SelfTrainingTargets.forward
    monkeypatch.setattr(SelfTrainingTargets, "forward", lambda *given: 1 - forward(*given))
    checked, unchecked = (train(check_self_training=is_on) for is_on in (True, False))
    monkeypatch.setattr(taxoclass, "self_train", lambda *_: None)
    assert list(checked.tag(NEW)) == list(train().tag(NEW))
    assert list(unchecked.tag(NEW)) != list(train(self_training=False).tag(NEW))


def test_a_long_template_does_not_cut_off_the_name(train):
    template = "filler1 " * 20 + "{}"
    model = train(template=template, nli_length=16, self_training=False)
    assert planted.accuracy(model, NEW) > 0.8


@pytest.mark.parametrize("linked", [True, False])
@torch.no_grad()
def test_the_graph_encoder_agrees_with_a_dense_gcn_on_each_ego_graph(linked):
    random, head = np.random.default_rng(0), MatchingHead(4)
    parents, names = random_dag(random), random.normal(size=(60, 4)).astype(np.float32)
    for weight in head.parameters():
        weight.copy_(torch.tensor(random.normal(size=weight.shape)))
    found = head.class_vectors(EgoGraphs.of(taxonomy_of(parents), names, linked)).numpy()
    for n, above in enumerate(parents):
        below = [child for child in range(len(parents)) if n in parents[child]]
        states = names[[n, *above, *below] if linked else [n]]
        edges = np.eye(len(states))
        edges[0] = edges[:, 0] = 1
        edges /= np.sqrt(np.outer(edges.sum(axis=0), edges.sum(axis=0)))
        for layer in head.layers:
            states = np.maximum(edges @ states @ layer.numpy(), 0)
        expected = head.name_weight.item() * names[n] + states.mean(axis=0) @ head.match.numpy()
        assert found[n] == pytest.approx(10 * expected, abs=1e-3)


def test_it_learns_from_entailment_words_that_are_in_no_name(train, model):
    unnamed = planted.corpus(60, seed=1)
    untrained = train(learning_rate=0, head_learning_rate=0, epochs=1, self_training=False)
    assert planted.accuracy(untrained, unnamed) < 0.5 < 0.8 < planted.accuracy(model, unnamed)


def test_a_flat_vocabulary_works_and_so_does_similarity_without_an_nli_model(train):
    flat = Vocabulary(Label(f"T{n}", name) for n, name in enumerate(planted.TOPICS))
    assert planted.accuracy(train(PAPERS, flat, self_training=False), NEW) > 0.95
    titles = [Paper(str(n), f"{planted.TOPICS[n % 6]} filler{n % 29}") for n in range(60)]
    model = train(titles, flat, relevance="similarity", nli_model="unused", self_training=False)
    assert [paper.tags[0].id for paper in model.tag(titles[:6])] == [label.id for label in flat]


def test_by_default_the_encoder_proposes_and_the_nli_model_judges_only_that(train, monkeypatch):
    judged, probabilities = [], Entailment.probabilities

    def recording(model, pairs, *options):
        judged.extend(pairs)
        return probabilities(model, pairs, *options)

    monkeypatch.setattr(Entailment, "probabilities", recording)
    titles = [Paper(str(n), f"{planted.TOPICS[n % 6]} filler{n}") for n in range(24)]
    train(titles, relevance="both", epochs=1, self_training=False)
    expected = [(one.title, f"this paper is about {one.title.split()[0]}.") for one in titles]
    assert sorted(judged) == sorted(expected)


def test_a_new_label_can_be_suggested_and_the_root_never_is(train):
    model = train(PAPERS, planted.vocabulary(planted.TOPICS[:5]), epochs=1, self_training=False)
    paper, updated = Paper("1", "forestry"), model.update(planted.vocabulary())[0]
    before = {tag.id: tag.score for tag in model.tag([paper])[0].tags}
    after = {tag.id: tag.score for tag in updated.tag([paper])[0].tags}
    assert after.pop("T5") > 0 and after == pytest.approx(before, abs=1e-5)
    assert "science" not in after


def test_q_is_refreshed_every_25_batches_and_survives_a_resumption(train, tmp_path, monkeypatch):
    settings = {"epochs": 1, "batch_size": 2, "core_papers": 12, "self_training_papers": 60}
    settings["check_self_training"] = False
    refresh, calls = SelfTrainingTargets.refresh, []

    def counting(targets, papers, *others):
        calls.append((int(targets.batches), len(papers)))
        refresh(targets, papers, *others)

    def stopping(trainer):
        if trainer.task.name == "Self-training" and trainer.state.step == 10:
            trainer.saved_at = -np.inf
            save(trainer)
            raise KeyboardInterrupt

    monkeypatch.setattr(SelfTrainingTargets, "refresh", counting)
    unbroken, save = train(**settings), loop._Trainer._save_if_due
    assert calls == [(0, 60), (25, 60)]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop._Trainer, "_save_if_due", stopping)
        train(checkpoints=tmp_path, **settings)
    assert list(train(checkpoints=tmp_path, **settings).tag(NEW)) == list(unbroken.tag(NEW))
    assert [step for step, _ in calls[2:]] == [0, 25]
    assert list(train(self_training=False, **settings).tag(NEW)) != list(unbroken.tag(NEW))


def test_both_stages_train_the_encoder_in_mixed_precision(train, monkeypatch):
    step, missing = torch.nn.utils.clip_grad_norm_, []

    def watching(parameters, limit):
        parameters = list(parameters)
        missing.append(sum(weight.grad is None for weight in parameters))
        return step(parameters, limit)

    monkeypatch.setattr(loop, "mixed_precision", lambda _: torch.autocast("cpu", torch.bfloat16))
    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", watching)
    train(PAPERS[:12], epochs=1)
    assert missing == [2, 2]  # the weight and bias of BERT's pooler, which is not used


def tree(size, fan):
    below_root = (Label(str(n), parents=[str((n - 1) // fan)]) for n in range(1, size))
    return Vocabulary([Label("0"), *below_root])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"papers": []}, "needs papers"),
        ({"papers": [Paper("1"), Paper("2", "zzz")]}, "a word that the encoder knows"),
        ({"papers": PAPERS[:1], "vocabulary": tree(3, 2)}, "no core class"),
        ({"template": "about"}, "must have {} for"),
        ({"vocabulary": tree(2, 1)}, "at least two labels"),
        ({"vocabulary": tree(502, 501)}, "has 501 at the top"),
        ({"vocabulary": tree(20_002, 10)}, "has 20,001. Use the method zeroshot"),
    ],
)
def test_what_cannot_work_is_refused(train, changes, message):
    with pytest.raises(PapertagError, match=message):
        train(**changes)
