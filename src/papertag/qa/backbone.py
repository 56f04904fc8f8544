"""The encoder of GreaseLM and DRAGON: a language model whose last layers are fused with a GNN.

Each fused layer runs a Transformer block on the text and a graph layer on the subgraph. Then the
text's first token and the subgraph's interaction node exchange information through an MLP.
"""

import papertag.neural  # noqa: F401 (it names the missing extra, before torch is imported)

# isort: split

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from papertag.data.corpus import Corpus
from papertag.encoders.base import Encoder, encode_in_batches, load_encoder
from papertag.encoders.origin import Origin
from papertag.errors import PapertagError
from papertag.neural import blocks, weights
from papertag.neural.devices import device
from papertag.neural.loop import LoopSettings
from papertag.neural.pretrained import Pretrained, TokenizedText
from papertag.qa.gnn import HEADS, ROLES, EdgeEncoder, GraphBatch, GraphLayer
from papertag.qa.graph import NumberedGraph
from papertag.qa.subgraphs import Statement, Subgraph, SubgraphRetriever
from papertag.settings import ALL_LAYERS, between, length_setting, trained_layers_setting
from papertag.storage.state import GIVEN, Sizes, State, Stored
from papertag.text.analyzer import Analyzer, AnalyzerSettings

_NAME_LENGTH = 16  # the word pieces that are read of an entity's name
# The network's inputs are multiplied by these. A name's vector is kept small beside its relevance,
# or the network learns the names of the training questions by heart before it learns the paths.
_ENTITY_SCALE, _RELEVANCE_SCALE = 3.0, 4.0


@dataclass(frozen=True, kw_only=True)
class ArchitectureSettings(AnalyzerSettings):
    """The settings that a pre-trained model hands on to the one that starts from it."""

    fused_layers: int = between(1, 100, default=3)
    width: int = between(HEADS, 4096, default=48)  # of a node's state
    residual: bool = True  # as in DRAGON; GreaseLM's code overwrites the states
    joint_norm: bool = False  # whether a residual exchange is normalised, as in DRAGON
    interaction: bool = True
    relevance: bool = True  # whether a node is told how near its name is to the question and choice

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % HEADS:
            raise PapertagError(
                f"the setting width must be a multiple of {HEADS}, not {self.width}"
            )


@dataclass(frozen=True, kw_only=True)
class BackboneSettings(ArchitectureSettings, LoopSettings):
    """The defaults suit a small encoder on a CPU. See docs/methods/greaselm.md."""

    paper_preset: ClassVar[Mapping[str, object]] = {
        "fused_layers": 5,
        "width": 200,
        "nodes": 200,
        "joint_norm": True,
        "relevance": False,
        "trained_layers": ALL_LAYERS,
        "batch_size": 128,
        "learning_rate": 1e-5,
        "graph_learning_rate": 1e-3,
    }

    batch_size: int = between(1, 100_000, default=16)
    trained_layers: int = trained_layers_setting(3)
    learning_rate: float = between(0, 1, default=1e-4)  # of the language model
    graph_learning_rate: float = between(0, 1, default=3e-3)  # of the graph's network
    frozen_epochs: float = between(0, 100_000, default=0.0)  # before the language model learns
    dropout: float = between(0, 0.9, default=0.2)
    nodes: int = between(2, 10_000, default=32)  # the most in a subgraph
    length: int = length_setting(100)


@dataclass(frozen=True)
class Grounding(Stored):
    """A knowledge graph as the network reads it: subgraphs, with a frozen vector for each entity.

    An entity's vector is that of its name. It is made on first use, and is not stored.
    """

    graph: NumberedGraph
    encoder: Origin  # of the entities' names. It is never trained.
    analyzer: Analyzer
    settings: Annotated[BackboneSettings, GIVEN]

    def subgraphs(
        self, statements: Sequence[Statement], mixed_precision: bool = False
    ) -> list[Subgraph]:
        """Retrieve each statement's subgraph, and encode the entities that are new."""
        subgraphs = self.retriever.subgraphs(statements)
        entities = np.unique(np.concatenate([subgraph.entities for subgraph in subgraphs]))
        new = [entity for entity in entities.tolist() if entity not in self._entity_vectors]
        if new:
            vectors = encode_in_batches(
                self._name_encoder,
                self.graph.entity_names(new),
                _NAME_LENGTH,
                what="entities",
                mixed_precision=mixed_precision,
            )
            self._entity_vectors.update(zip(new, vectors, strict=True))
        if not self.settings.relevance:
            return subgraphs
        texts, places = np.unique(np.array(statements, object), return_inverse=True)
        text_vectors = encode_in_batches(
            self._name_encoder,
            texts.tolist(),
            self.settings.length,
            what="texts",
            mixed_precision=mixed_precision,
        ).astype(np.float32)
        return [
            subgraph._replace(relevance=self._vectors_of(subgraph) @ text_vectors[pair].T)
            for subgraph, pair in zip(subgraphs, places, strict=True)
        ]

    def batch(self, subgraphs: Sequence[Subgraph]) -> GraphBatch:
        """The network's input, for subgraphs that `subgraphs` gave."""
        vectors = np.concatenate([self._vectors_of(subgraph) for subgraph in subgraphs])
        return GraphBatch.of(subgraphs, vectors, len(self.graph.relations))

    @property
    def width(self) -> int:
        """That of an entity's vector. It is not the language model's if the encoder projects."""
        return self._name_encoder.width

    def clear_vectors(self) -> None:
        """Drop the vectors made in mixed precision, so that the model answers as its file will."""
        self._entity_vectors.clear()

    def _vectors_of(self, subgraph: Subgraph) -> np.ndarray:
        """(entities, width), of length 1."""
        rows = [self._entity_vectors[entity] for entity in subgraph.entities.tolist()]
        return np.array(rows, np.float32).reshape(-1, self.width)

    @cached_property
    def retriever(self) -> SubgraphRetriever:
        return SubgraphRetriever(self.graph, self.analyzer, self.settings.nodes)

    @cached_property
    def _entity_vectors(self) -> dict[int, np.ndarray]:
        return {}

    @cached_property
    def _name_encoder(self) -> Encoder:
        return load_encoder(self.encoder)


class FusedStates(NamedTuple):
    tokens: torch.Tensor  # (texts, tokens, the language model's width)
    nodes: torch.Tensor  # (nodes, width), in the order of the `GraphBatch`


class Fusion(nn.Module):
    """All the backbone's weights but the language model's: the GNN and the interaction MLP."""

    def __init__(
        self, text_width: int, entity_width: int, relations: int, settings: BackboneSettings
    ) -> None:
        super().__init__()
        self.settings = settings
        width, joint_width = settings.width, text_width + settings.width
        self.entities = nn.Linear(entity_width, width)
        self.roles = nn.Parameter(torch.randn(ROLES, width // 2))
        self.relevance = nn.Linear(2, width // 2, bias=False)
        self.edges = EdgeEncoder(relations, width)
        self.layers = nn.ModuleList(
            GraphLayer(width, width // 2) for _ in range(settings.fused_layers)
        )
        self.exchange = nn.Sequential(
            nn.Linear(joint_width, 2 * width), nn.GELU(), nn.Linear(2 * width, joint_width)
        )
        self.exchange_norm = nn.LayerNorm(joint_width) if settings.joint_norm else nn.Identity()
        if settings.residual and not settings.joint_norm:  # the first token starts undisturbed
            for weight in self.exchange[-1].parameters():
                nn.init.zeros_(weight)
        self.initial_projection = nn.Linear(width, width)
        self.final_projection = nn.Linear(width, width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(
        self, model: Pretrained, inputs: Sequence[TokenizedText], graphs: GraphBatch
    ) -> FusedStates:
        """The last states of a batch of texts and of their subgraphs."""
        text_blocks, fused_blocks = _split_blocks(model, self.settings.fused_layers)
        tokens, mask = blocks.input_states(model, inputs)
        for block in text_blocks:
            tokens = blocks.run_block(block, tokens, mask)

        entities = self.entities(_ENTITY_SCALE * graphs.entity_vectors)
        entities = self.dropout(functional.gelu(entities))
        initial = functional.pad(entities, (0, 0, graphs.size, 0))  # interaction nodes start at 0
        relevance = self.relevance(_RELEVANCE_SCALE * graphs.relevance)
        role_vectors = functional.gelu(self.roles.index_select(0, graphs.roles) + relevance)
        edge_vectors = self.edges()
        nodes = initial
        for block, layer in zip(fused_blocks, self.layers, strict=True):
            tokens = blocks.run_block(block, tokens, mask)
            update = self.dropout(layer(nodes, role_vectors, edge_vectors, graphs))
            nodes = nodes + update if self.settings.residual else update
            if self.settings.interaction:
                tokens, nodes = self._interact(tokens, nodes)
        nodes = functional.gelu(self.initial_projection(initial) + self.final_projection(nodes))
        return FusedStates(tokens, nodes)

    def _interact(self, tokens: torch.Tensor, nodes: torch.Tensor) -> FusedStates:
        """Mix each text's first token with its interaction node. Nothing else changes."""
        size = len(tokens)
        joint = torch.cat([tokens[:, 0], nodes[:size]], dim=1)
        mixed = self.exchange(joint)
        if self.settings.residual:
            mixed = self.exchange_norm(joint + mixed)
        first_tokens, interaction_nodes = mixed.split([tokens.shape[2], nodes.shape[1]], dim=1)
        return FusedStates(
            tokens=torch.cat([first_tokens[:, None], tokens[:, 1:]], dim=1),
            nodes=torch.cat([interaction_nodes, nodes[size:]]),
        )


def _split_blocks(model: Pretrained, fused_layers: int) -> tuple[nn.ModuleList, nn.ModuleList]:
    """The Transformer blocks that read the text alone, and those that are fused with the graph."""
    all_blocks = blocks.blocks_of(model)
    if fused_layers > len(all_blocks):
        raise PapertagError(
            f"fused_layers is {fused_layers}, but the encoder has only {len(all_blocks)} layers"
        )
    return all_blocks[:-fused_layers], all_blocks[-fused_layers:]


@dataclass(frozen=True)
class Backbone:
    """A language model, fused with a graph if there is one. Pre-training hands this on."""

    encoder_name: str  # of the encoder that it started from
    model: Pretrained
    grounding: Grounding | None = None
    fusion: Fusion | None = None

    @classmethod
    def new(
        cls,
        encoder: Origin,
        graph: NumberedGraph | None,
        settings: BackboneSettings,
        model_class: str = "AutoModel",
    ) -> Self:
        """With random weights for the fusion. `model_class` names a class of `transformers`."""
        model = Pretrained.load(encoder, model_class)
        if graph is None:
            return cls(encoder.name, model)
        _split_blocks(model, settings.fused_layers)  # to refuse too shallow an encoder now
        # Questions are asked in the language in which the graph names its entities.
        language, *_ = Analyzer.fit(Corpus(), graph.entities, settings.language).languages
        grounding = Grounding(graph, encoder, Analyzer.of(language), settings)
        with torch.random.fork_rng(devices=[]):  # loading an encoder may draw random numbers
            entity_width = grounding.width
        fusion = Fusion(model.width, entity_width, len(graph.relations), settings).to(device())
        return cls(encoder.name, model, grounding, fusion)

    @property
    def graph(self) -> NumberedGraph | None:
        return self.grounding.graph if self.grounding else None

    def to_state(self) -> State:
        return {
            "encoder": Origin.written_by(self.encoder_name, self.model.save).to_state(),
            "grounding": self.grounding.to_state() if self.grounding else None,
            "fusion": weights.to_state(self.fusion) if self.fusion else None,
        }

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        """`given` has the `settings`."""
        encoder = Origin.from_state(state["encoder"], sizes)
        model = Pretrained.load(encoder)
        if not state["grounding"]:
            return cls(encoder.name, model)
        grounding = Grounding.from_state(state["grounding"], sizes, **given)
        # From the weights, since the encoder of names is not loaded until there are questions.
        _, entity_width = state["fusion"]["entities/weight"].shape
        relations = len(grounding.graph.relations)
        build = partial(Fusion, model.width, entity_width, relations, given["settings"])
        return cls(encoder.name, model, grounding, weights.from_state(build, state["fusion"]))
