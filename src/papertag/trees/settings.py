"""How label trees are shaped, trained and searched."""

from dataclasses import dataclass

from papertag.core.settings import Settings, between, one_of


@dataclass(frozen=True, kw_only=True)
class TreeSettings(Settings):
    """The defaults give wide, shallow trees. See docs/label-trees.md for each field."""

    shape: str = one_of("wide", "binary")
    trees: int = between(1, 100, default=3)
    branching: int = between(2, 1024, default=32)
    leaf_size: int = between(2, 100_000, default=64)
    cost: float = between(1e-4, 1e4, default=1.5)
    passes: int = between(1, 100_000, default=3)
    tolerance: float = between(0, 10, default=0.1)
    prune: float = between(0, 10, default=0.15)
    beam: int = between(1, 100_000, default=10)


@dataclass(frozen=True, kw_only=True)
class ParabelTreeSettings(TreeSettings):
    """Parabel's published setting."""

    shape: str = one_of("binary", "wide")
    leaf_size: int = between(2, 100_000, default=100)
    cost: float = between(1e-4, 1e4, default=1.0)
    passes: int = between(1, 100_000, default=20)
    prune: float = between(0, 10, default=0.1)
