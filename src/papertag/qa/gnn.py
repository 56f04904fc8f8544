"""GreaseLM's graph attention network, on many subgraphs laid end to end with no padding."""

import papertag.neural  # noqa: F401 (it names the missing extra, before torch is imported)

# isort: split

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from papertag.neural.devices import tensor
from papertag.qa.subgraphs import Role, Subgraph
from papertag.sparse.rows import starts_of

ROLES = len(Role)
HEADS = 4  # of attention


def edge_type_count(relations: int) -> int:
    """The graph's relations, two from the interaction node, the reverse of each, and the loop."""
    return 2 * (relations + 2) + 1


def first_entity_nodes(subgraphs: Sequence[Subgraph]) -> np.ndarray:
    """The number that each subgraph's first entity has in a `GraphBatch`."""
    entity_counts = np.array([len(subgraph.entities) for subgraph in subgraphs])
    return len(subgraphs) + starts_of(entity_counts)[:-1]


class GraphBatch(NamedTuple):
    """Subgraphs as one graph.

    Node n is the interaction node of subgraph n. The entities of all subgraphs follow, in order.
    """

    size: int  # the number of subgraphs
    entity_vectors: torch.Tensor  # (entities, the encoder's width)
    roles: torch.Tensor  # (nodes,)
    relevance: torch.Tensor  # (nodes, 2): as in `Subgraph`, or zeros
    subgraph_of: torch.Tensor  # (nodes,)
    sources: torch.Tensor  # (edges,)
    targets: torch.Tensor  # (edges,)
    edge_kinds: torch.Tensor  # (edges,): the edge's type and the roles at its ends, as one number

    @classmethod
    def of(cls, subgraphs: Sequence[Subgraph], entity_vectors: np.ndarray, relations: int) -> Self:
        """Join the subgraphs, and add the interaction nodes' edges, all reverses, and loops."""
        size = len(subgraphs)
        entity_counts = np.array([len(subgraph.entities) for subgraph in subgraphs])
        entity_roles = [subgraph.roles for subgraph in subgraphs]
        roles = np.concatenate([np.full(size, Role.INTERACTION), *entity_roles])
        subgraph_of = np.append(np.arange(size), np.arange(size).repeat(entity_counts))

        among_entities = [
            subgraph.edges + np.array([first, 0, first])
            for subgraph, first in zip(subgraphs, first_entity_nodes(subgraphs), strict=True)
        ]
        linked = np.flatnonzero(roles < Role.BRIDGE)
        to_linked = np.column_stack([subgraph_of[linked], relations + roles[linked], linked])
        forward = np.concatenate([*among_entities, to_linked])
        backward = forward[:, ::-1] + [0, relations + 2, 0]
        nodes = np.arange(len(roles))
        loops = np.column_stack([nodes, np.full_like(nodes, edge_type_count(relations) - 1), nodes])
        sources, types, targets = np.concatenate([forward, backward, loops]).T
        relevance = np.zeros((len(roles), 2), np.float32)
        for subgraph, first in zip(subgraphs, first_entity_nodes(subgraphs), strict=True):
            if subgraph.relevance is not None:
                relevance[first : first + len(subgraph.entities)] = subgraph.relevance
        edge_kinds = (types * ROLES + roles[sources]) * ROLES + roles[targets]
        return cls(
            size=size,
            entity_vectors=tensor(entity_vectors),
            roles=tensor(roles),
            relevance=tensor(relevance),
            subgraph_of=tensor(subgraph_of),
            sources=tensor(sources),
            targets=tensor(targets),
            edge_kinds=tensor(edge_kinds),
        )


def grouped_softmax(scores: torch.Tensor, groups: torch.Tensor, group_count: int) -> torch.Tensor:
    """The softmax of each column of `scores`, over the rows that share one of the `groups`."""
    zeros = scores.new_zeros(group_count, scores.shape[1])
    group_of_cell = groups[:, None].expand_as(scores)
    largest = zeros.scatter_reduce(0, group_of_cell, scores.detach(), "amax", include_self=False)
    weights = (scores - largest.index_select(0, groups)).exp()
    return weights / zeros.index_add(0, groups, weights).index_select(0, groups)


class BatchNorm(nn.Module):
    """Batch normalisation whose state is all floats. torch's also stores a count of batches."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.mean = nn.Buffer(torch.zeros(width))
        self.variance = nn.Buffer(torch.ones(width))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        learns = self.training and len(rows) > 1
        return functional.batch_norm(rows, self.mean, self.variance, self.weight, self.bias, learns)


class EdgeEncoder(nn.Module):
    """An MLP of an edge's one-hot type and roles. It runs for each kind, and not for each edge."""

    def __init__(self, relations: int, width: int) -> None:
        super().__init__()
        sizes = (edge_type_count(relations), ROLES, ROLES)
        self.embeddings = nn.ParameterList(torch.randn(size, width) * 0.1 for size in sizes)
        self.norm = nn.LayerNorm(width)
        self.output = nn.Linear(width, width)

    def forward(self) -> torch.Tensor:
        """(kinds, width), in the order of `GraphBatch.edge_kinds`."""
        types, source_roles, target_roles = self.embeddings
        summed = (types[:, None, None] + source_roles[:, None] + target_roles).flatten(0, 2)
        return self.output(self.norm(summed).relu())


class GraphLayer(nn.Module):
    """One round of message passing, with attention normalised over the edges that leave a node."""

    def __init__(self, width: int, role_width: int) -> None:
        super().__init__()
        self.node_projection = nn.Linear(width + role_width, 3 * width)  # query, key and message
        self.edge_projection = nn.Linear(width, 2 * width, bias=False)  # added to key and message
        self.mlp = nn.Sequential(
            nn.Linear(width, width), BatchNorm(width), nn.ReLU(), nn.Linear(width, width), nn.GELU()
        )

    def forward(
        self,
        states: torch.Tensor,
        role_vectors: torch.Tensor,
        edge_vectors: torch.Tensor,
        graphs: GraphBatch,
    ) -> torch.Tensor:
        """(nodes, width): an MLP of the weighted sum of the messages that reach each node."""
        nodes = torch.cat([states, role_vectors], dim=1)
        weights, messages = self.messages(nodes, edge_vectors, graphs)
        sent = (weights[..., None] * messages).flatten(1)
        return self.mlp(sent.new_zeros(states.shape).index_add(0, graphs.targets, sent))

    def messages(
        self, nodes: torch.Tensor, edge_vectors: torch.Tensor, graphs: GraphBatch
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The attention weights (edges, heads), and the messages (edges, heads, width / heads).

        The weights of the edges that leave a node add up to their number.
        """
        sources, targets, kinds = graphs.sources, graphs.targets, graphs.edge_kinds
        from_nodes = self.node_projection(nodes).float().unflatten(1, (3, HEADS, -1))
        from_edges = self.edge_projection(edge_vectors).float().unflatten(1, (2, HEADS, -1))
        query, node_key, node_message = from_nodes.unbind(1)
        edge_key, edge_message = from_edges.unbind(1)
        keys = node_key.index_select(0, targets) + edge_key.index_select(0, kinds)
        scores = (query.index_select(0, sources) * keys).sum(dim=2) / query.shape[2] ** 0.5
        out_degrees = torch.bincount(sources)[sources, None]
        weights = grouped_softmax(scores, sources, len(nodes)) * out_degrees
        return weights, node_message.index_select(0, sources) + edge_message.index_select(0, kinds)
