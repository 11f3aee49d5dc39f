"""The training data, laid out once for every E-step."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import polars as pl

from knowtree.calibration.kernels.expectation import (
    Likelihoods,
    Observations,
    Sample,
    expect,
    lay_out,
)
from knowtree.calibration.kernels.observations import Kinds, likelihoods
from knowtree.calibration.kernels.shared_answers import Room, Sums
from knowtree.evidence.rules import LABEL_ERROR
from knowtree.network.inference import state_for
from knowtree.network.kernels.layout import POSTERIOR, Histories, Network, new_joint
from knowtree.network.loading import in_order
from knowtree.network.tagging import are_shared
from knowtree.numerics.arrays import Array

# Fixed, so that the order of summation, and so the model, is the same on every machine.
_SHARDS = 2
_LABEL = np.array([[1 - LABEL_ERROR, LABEL_ERROR], [1, 1], [LABEL_ERROR, 1 - LABEL_ERROR]])


class Training:
    """Every attempt at an item counts in full, so its parameters are those of a usual attempt."""

    def __init__(self, network: Network, histories: Histories, threads: ThreadPoolExecutor) -> None:
        self.sample, outcome, label = _laid_out(network, in_order(network, histories))
        table = pl.DataFrame({"node": self.sample.kind, "outcome": outcome, "label": label})
        kinds = table.unique().sort(table.columns).with_row_index("kind")
        self.sample.kind[:] = table.join(kinds, table.columns, maintain_order="left")["kind"]
        node, outcome, label = (kinds[name].to_numpy(writable=True) for name in table.columns)
        shared_item = np.where(are_shared(network, node), node, -1)
        self.kinds = Kinds(node, outcome, shared_item, _LABEL[label + 1])
        self.size = len(self.sample.kind)
        cuts = np.searchsorted(
            self.sample.first_observation, np.linspace(0, self.size, _SHARDS + 1)
        )
        self._shards = list(pairwise(cuts.tolist()))
        self._rows = int(np.diff(self.sample.first_row).max(initial=0))
        self._observations = int(np.diff(self.sample.first_observation).max(initial=0))
        self._threads = threads

    def expect(self, network: Network) -> tuple[float, Sums]:
        """The log likelihood, and the expected counts, with `pairs` as whole posteriors."""
        kinds, levels = len(self.kinds.node), network.mastery.shape[1]
        table = Likelihoods(np.empty((kinds, levels)), np.empty((kinds, 2)), self.kinds.shared_item)
        likelihoods(network, self.kinds, table.by_level, table.given)
        np.log(table.by_level, out=table.by_level)

        def run(shard: tuple[int, int]) -> tuple[float, Sums]:
            room = Room(
                np.empty((self._rows, POSTERIOR + 1, levels)),
                np.empty(len(network.transition), np.int64),
                np.empty((self._observations, network.most_tags, levels)),
                new_joint(network),
            )
            sums = Sums(
                np.zeros((kinds, levels)),
                np.zeros_like(network.transition),
                np.zeros(kinds),
                np.zeros_like(network.tag_can),
                np.zeros(len(network.tags)),
            )
            return expect(network, table, self.sample, *shard, room, sums), sums

        values, parts = zip(*self._threads.map(run, self._shards), strict=True)
        sums = Sums(*(np.asarray(sum(arrays)) for arrays in zip(*parts, strict=True)))
        return sum(values), sums._replace(pairs=sums.pairs * network.transition)


def _laid_out(network: Network, histories: Histories) -> tuple[Sample, Array, Array]:
    state = state_for(network, histories)
    first_row, first_observation = np.zeros((2, len(histories.first_answer)), np.int64)
    for _ in range(2):  # the first is a dry run, which finds the sizes
        rows, size = first_row[-1], first_observation[-1]
        node, parent = np.empty((2, rows), np.int32)
        row, kind = np.empty((2, size), np.int32)
        sample = Sample(first_row, node, parent, first_observation, row, kind, np.empty(size))
        outcome, label = np.empty(size, np.int64), np.empty(size, np.int8)
        lay_out(network, state, histories, sample, Observations(outcome, label))
    return sample, outcome, label
