"""A Gaussian prior in which each unknown is drawn around another one, or around a constant."""

from dataclasses import dataclass, field

import numpy as np

from knowtree.numerics.arrays import Array

_PSEUDO_COUNT = 4


@dataclass
class Block:
    """x[at] ~ Normal(x[parent] + offset, sd)."""

    at: slice
    parent: Array | None
    offset: Array | float
    usual_sd: float
    adapts: bool
    sd: float

    def centre(self, x: Array) -> Array | float:
        return self.offset if self.parent is None else x[self.parent] + self.offset


@dataclass
class Prior:
    blocks: list[Block] = field(default_factory=list)
    size: int = 0

    def free(self, mean: float, sd: float) -> Block:
        return self._add(1, None, mean, sd, adapts=False)

    def around(
        self,
        parent: Block,
        which: Array,
        sd: float,
        offset: Array | float = 0.0,
        *,
        adapts: bool = False,
    ) -> Block:
        """One unknown for each entry of `which`, around that member of `parent`."""
        return self._add(len(which), parent.at.start + which, offset, sd, adapts=adapts)

    def _add(
        self, size: int, parent: Array | None, offset: Array | float, sd: float, *, adapts: bool
    ) -> Block:
        self.blocks.append(
            Block(slice(self.size, self.size + size), parent, offset, sd, adapts, sd)
        )
        self.size += size
        return self.blocks[-1]

    def mode(self) -> Array:
        x = np.empty(self.size)
        for block in self.blocks:
            x[block.at] = block.centre(x)
        return x

    def log_density(self, x: Array) -> tuple[float, Array]:
        """Up to a constant, with its gradient."""
        value, gradient = 0.0, np.zeros(self.size)
        for block in self.blocks:
            deviation = x[block.at] - block.centre(x)
            pull = deviation / block.sd**2
            value -= (pull * deviation).sum() / 2
            gradient[block.at] -= pull
            _add_to_parents(gradient, block, pull)
        return value, gradient

    def gathered(self, information: Array) -> Array:
        """What the data say of each unknown, directly or through those drawn around it."""
        total = information.copy()
        for block in reversed(self.blocks):
            _add_to_parents(total, block, total[block.at] / (1 + total[block.at] * block.sd**2))
        return total

    def solve(self, gathered: Array, gradient: Array) -> Array:
        """The Newton step for data and prior together, by elimination up the tree and back down."""
        step = gradient.copy()
        for block in reversed(self.blocks):
            step[block.at] /= 1 + gathered[block.at] * block.sd**2
            _add_to_parents(step, block, step[block.at])
        for block in self.blocks:
            step[block.at] *= block.sd**2
            if block.parent is not None:
                step[block.at] += step[block.parent] / (1 + gathered[block.at] * block.sd**2)
        return step

    def adapt(self, x: Array, gathered: Array) -> None:
        """Empirical Bayes: set each spread to the one that its members' estimates bear out."""
        for block in self.blocks:
            if not block.adapts:
                continue
            information = gathered[block.at]
            deviation = x[block.at] - block.centre(x)
            evidence = deviation * (information + block.sd**-2)
            for _ in range(20):
                precision = information + block.sd**-2
                squares = ((evidence / precision) ** 2).sum() + _PSEUDO_COUNT * block.usual_sd**2
                block.sd = np.sqrt(squares / ((information / precision).sum() + _PSEUDO_COUNT))


def _add_to_parents(total: Array, block: Block, amounts: Array) -> None:
    if block.parent is not None and len(amounts):
        sums = np.bincount(block.parent, amounts)
        total[: len(sums)] += sums
