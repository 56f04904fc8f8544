"""The small graph around a text, retrieved as GreaseLM and DRAGON retrieve it.

1. Entity linking finds the entities that a question and a choice name.
2. Bridges are added: the entities that are adjacent to two linked ones.
3. The best-ranked nodes are kept, with all the graph's edges among them.
"""

import threading
from collections import defaultdict
from collections.abc import Sequence
from enum import IntEnum
from itertools import islice, pairwise, product
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse as sp

from papertag import progress
from papertag.data.vocabulary import Vocabulary, frame_of
from papertag.qa.graph import HEAD, TAIL, NumberedGraph
from papertag.sparse.products import top_k, values_at
from papertag.sparse.rows import Rows, gather, starts_of
from papertag.text.analyzer import Analyzer
from papertag.text.names import NameIndex

Statement = tuple[str, str]  # a question and one of its choices

_BATCH_SIZE = 1024  # statements
_CACHE_SIZE = 200_000  # subgraphs

_PRONOUNS = """he her hers him his i it its me my one our ours she somebody someone something their
    theirs them they us we you your yours yourself"""
_STOP_WORDS = f"""{_PRONOUNS} a about after all also am an and any are as at be because been before
    being both but by can could did do does doing done each for from get got had has have having how
    if in into is just may might more most much must no nor not of off on only or other out over own
    s same should so some such t than that the then there these this those to too under until up
    very was were what when where which while who whom whose why will with would"""


class Role(IntEnum):
    """Why a node is in a subgraph. The papers call it the node's type."""

    QUESTION = 0
    ANSWER = 1
    BRIDGE = 2
    INTERACTION = 3


class Subgraph(NamedTuple):
    """The nodes and edges around one statement.

    The interaction node and the reverse of each edge are added when a batch is made.
    """

    entities: np.ndarray  # (nodes,): positions in the whole graph
    roles: np.ndarray  # (nodes,)
    edges: np.ndarray  # (edges, 3): head, relation and tail, with nodes as positions in `entities`
    # (nodes, 2): each entity's cosine with the question and with the choice, once that is known
    relevance: np.ndarray | None = None

    def without_edges(self, edge_numbers: Sequence[int] | np.ndarray) -> "Subgraph":
        return self._replace(edges=np.delete(self.edges, edge_numbers, axis=0))

    def paths(self, limit: int) -> list[list[int]]:
        """Up to `limit` paths from the question to the answer, each as a list of edge numbers.

        Direct edges come first, then pairs of edges through a bridge, in the order of retrieval.
        """
        # By a node, and by the role of the node at the edge's other end.
        edges_to: dict[tuple[int, int], list[int]] = defaultdict(list)
        for edge, (head, _, tail) in enumerate(self.edges.tolist()):
            edges_to[head, self.roles[tail]].append(edge)
            edges_to[tail, self.roles[head]].append(edge)
        paths = []
        for answer in np.flatnonzero(self.roles == Role.ANSWER).tolist():
            paths += [[edge] for edge in edges_to[answer, Role.QUESTION]]
        for bridge in np.flatnonzero(self.roles == Role.BRIDGE).tolist():
            if len(paths) >= limit:
                break
            edge_pairs = product(edges_to[bridge, Role.QUESTION], edges_to[bridge, Role.ANSWER])
            paths += map(list, islice(edge_pairs, limit))
        return paths[:limit]


class EntityLinker:
    """Finds a graph's entities in texts, with the name matcher that the taggers use.

    A span links to the entity that is spelt as it is, and to the best connected one with its stems.
    A name that is all stop words, or has a pronoun at an end, links to nothing. One that has
    another stop word at an end links only in answers. With a capital, as in "T cell" or
    "Vitamin A", a word at an end is neither.
    """

    def __init__(self, entities: Vocabulary, degrees: np.ndarray, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self._name_index = NameIndex.of(entities, analyzer)

        frame = frame_of(entities)
        words, word = frame["name"].str.extract_all(r"\w+"), pl.element()
        stop_words, pronouns = _STOP_WORDS.split(), _PRONOUNS.split()
        is_all_stop_words = words.list.eval(word.str.to_lowercase().is_in(stop_words)).list.all()
        is_unusable = is_all_stop_words | _starts_or_ends_with(words, pronouns) | frame["retired"]
        has_stop_word_at_end = _starts_or_ends_with(words, stop_words).to_numpy()
        self._links_in_answers = ~is_unusable.to_numpy()
        self._links_in_questions = self._links_in_answers & ~has_stop_word_at_end

        spellings = frame["name"].str.to_lowercase().to_list()
        self._entity_by_spelling = {spelling: entity for entity, spelling in enumerate(spellings)}
        by_phrase = self._name_index.labels
        priorities = np.where(self._links_in_answers, 1 + degrees, 0)
        self._entity_by_phrase = top_k(by_phrase.with_values(priorities[by_phrase.columns]), 1)

    def in_questions(self, texts: Sequence[str]) -> sp.csr_array:
        """A texts-by-entities matrix with 1 where a question names an entity."""
        return self._link(texts, self._links_in_questions)

    def in_answers(self, texts: Sequence[str]) -> sp.csr_array:
        """A texts-by-entities matrix with 1 where a choice names an entity."""
        return self._link(texts, self._links_in_answers)

    def _link(self, texts: Sequence[str], allowed: np.ndarray) -> sp.csr_array:
        words = self._analyzer.words(pl.Series(texts, dtype=pl.String))
        mentions = self._name_index.mentions(words)
        by_stems = self._entity_by_phrase.take(mentions.phrases)
        spans = words.quote(mentions.firsts, mentions.lengths)
        by_spelling = np.array([self._entity_by_spelling.get(span, -1) for span in spans], np.int64)
        rows = np.append(by_stems.repeat(mentions.texts), mentions.texts)
        entities = np.append(by_stems.columns, by_spelling)
        kept = (entities >= 0) & allowed[entities]
        entries = (np.ones(kept.sum()), (rows[kept], entities[kept]))
        return (sp.csr_array(entries, (len(texts), len(allowed))) > 0).astype(np.float32)


def _starts_or_ends_with(word_lists: pl.Series, words: list[str]) -> pl.Series:
    is_listed = word_lists.list.eval(pl.element().is_in(words))
    return (is_listed.list.first() | is_listed.list.last()).fill_null(False)


class SubgraphRetriever:
    """Retrieves the subgraphs of statements, and caches the latest. Threads may share it."""

    def __init__(self, graph: NumberedGraph, analyzer: Analyzer, max_nodes: int) -> None:
        """`max_nodes` bounds each subgraph, and counts its interaction node."""
        heads, tails, size = graph.edges[:, HEAD], graph.edges[:, TAIL], len(graph.entities)
        directed = sp.csr_array((np.ones(len(heads), np.float32), (heads, tails)), (size, size))
        self._adjacency = (directed + directed.T > 0).astype(np.float32)
        degrees = np.diff(self._adjacency.indptr)
        self._linker = EntityLinker(graph.entities, degrees, analyzer)
        self._max_entities = max_nodes - 1
        self._rarity = (1 / np.log(2 + degrees)).astype(np.float32)
        # An edge is listed under its less connected end, so that a hub's edges are never all read.
        listed_under = np.where(degrees[heads] <= degrees[tails], heads, tails)
        self._edges = graph.edges[np.argsort(listed_under, kind="stable")]
        self._edge_starts = starts_of(np.bincount(listed_under, minlength=size))
        self._cache: dict[Statement, Subgraph] = {}
        self._lock = threading.Lock()

    def subgraphs(self, statements: Sequence[Statement]) -> list[Subgraph]:
        with self._lock:
            cache = self._cache
            new = [statement for statement in dict.fromkeys(statements) if statement not in cache]
            with progress.task("Retrieving subgraphs", len(new)) as advance:
                for first in range(0, len(new), _BATCH_SIZE):
                    batch = new[first : first + _BATCH_SIZE]
                    cache.update(zip(batch, self._retrieve(batch), strict=True))
                    advance(len(batch))
            subgraphs = [cache[statement] for statement in statements]
            for oldest in list(islice(cache, max(len(cache) - _CACHE_SIZE, 0))):
                del cache[oldest]
        return subgraphs

    def entity_counts(self, questions: Sequence[str]) -> np.ndarray:
        """The number of entities that each question's text links to."""
        return np.diff(self._linker.in_questions(questions).indptr)

    def _retrieve(self, statements: list[Statement]) -> list[Subgraph]:
        questions, choices = zip(*statements, strict=True)
        in_answer = self._linker.in_answers(choices)
        in_question = (self._linker.in_questions(questions) > in_answer).astype(np.float32)
        # The whole part of a node's priority tells its role: 0 for a bridge, 1 for an entity of
        # the question, and 2 for one of the answer. The fraction ranks the nodes of one role.
        linked = Rows.of(in_question + 2 * in_answer)
        linked = linked.with_values(linked.values + self._rarity[linked.columns] / 2)
        priorities = Rows.of(linked.to_scipy() + self._bridges(in_question, in_answer))
        nodes = top_k(priorities, self._max_entities)
        role_by_priority = np.array([Role.BRIDGE, Role.QUESTION, Role.ANSWER], np.int8)
        entities, roles = nodes.columns.astype(np.int32), role_by_priority[nodes.values.astype(int)]
        edge_starts, edges = self._edges_among(nodes)
        subgraphs = []
        for node_span, edge_span in zip(pairwise(nodes.starts), pairwise(edge_starts), strict=True):
            node_slice, edge_slice = slice(*node_span), slice(*edge_span)
            subgraphs.append(Subgraph(entities[node_slice], roles[node_slice], edges[edge_slice]))
        return subgraphs

    def _bridges(self, in_question: sp.csr_array, in_answer: sp.csr_array) -> sp.csr_array:
        """Statements by entities: the nodes next to two linked entities, with priorities under 1.

        Those between the question and the answer rank first, and then those whose links are to
        rare entities.
        """
        linked, rarity = in_question + in_answer, sp.diags_array(self._rarity)
        next_to_two = (linked @ self._adjacency > 1).astype(np.float32)
        bridges = Rows.of(next_to_two - next_to_two.multiply(linked))
        to_question = values_at(Rows.of(in_question @ rarity @ self._adjacency), bridges)
        to_answer = values_at(Rows.of(in_answer @ rarity @ self._adjacency), bridges)
        strength = (to_question + to_answer) * self._rarity[bridges.columns]
        joins_both = (to_question > 0) & (to_answer > 0)
        return bridges.with_values((joins_both + strength / (1 + strength)) / 2).to_scipy()

    def _edges_among(self, nodes: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The offsets of each subgraph's edges, and the edges with their ends renumbered."""
        starts_by_node, edge_numbers = gather(self._edge_starts, nodes.columns)
        edges, starts = self._edges[edge_numbers], starts_by_node[nodes.starts]
        positions = nodes.with_values(nodes.ranks + 1)  # from 1, as a missing entry reads as 0
        no_values = np.empty(0, np.float32)
        for end in (HEAD, TAIL):
            ends = Rows(starts, edges[:, end].astype(np.uint32), no_values, nodes.width)
            edges[:, end] = values_at(positions, ends) - 1
        kept = np.flatnonzero((edges >= 0).all(axis=1))
        return kept.searchsorted(starts), edges[kept]
