import numpy as np
import pytest

import papertag
from papertag import KnowledgeGraph, Question
from tests import quick

ASKED = [f"w{topic}x{n}" for topic in range(6) for n in range(8)]
OFFERED = [f"v{topic}x{n}" for topic in range(6) for n in range(8)]
SMALL = {"width": 16, "fused_layers": 2, "dropout": 0.0, "batch_size": 16}


def riddles():
    """The right choice is the one that the question's word likes. The others it avoids."""
    random, triples, questions = np.random.default_rng(0), [], []
    for word in ASKED:
        choices = random.choice(OFFERED, 3, replace=False).tolist()
        right = choices[random.integers(3)]
        triples += [(word, "likes" if choice == right else "avoids", choice) for choice in choices]
        questions.append(Question(word, f"filler1 {word}", choices, answers=[right]))
    return KnowledgeGraph(triples), questions


GRAPH, QUESTIONS = riddles()


@pytest.fixture(scope="session")
def model():
    settings = SMALL | {"epochs": 20, "graph_learning_rate": 0.005}
    return papertag.train_qa(QUESTIONS[:28], GRAPH, encoder=quick.encoder(), settings=settings)
