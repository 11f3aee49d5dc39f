"""What the tree expects of some competencies, and what their own answers say."""

from knowtree.network.kernels.batches import load_student
from knowtree.network.kernels.changes import Lists
from knowtree.network.kernels.collaborative import contrast
from knowtree.network.kernels.layout import LIKELIHOOD, Histories, Network, State
from knowtree.network.kernels.passes import send_all_down
from knowtree.network.kernels.places import lookup, row_of
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import kernel


@kernel
def contrast_each(
    network: Network,
    state: State,
    histories: Histories,
    asked: Lists,
    outside: Array,
    likelihood: Array,
    pulls: Array,
) -> None:
    """For each of the P competencies asked: two vectors [P, K], and pull and weight [P, 2]."""
    for s in range(len(asked.first) - 1):
        load_student(network, state, histories, s, asked.first[s + 1] - asked.first[s])
        for p in range(asked.first[s], asked.first[s + 1]):
            row_of(network, state, asked.values[p])
        send_all_down(network, state)
        for p in range(asked.first[s], asked.first[s + 1]):
            r = lookup(state, asked.values[p])
            pulls[p, 0], pulls[p, 1] = contrast(network, state, r, outside[p])
            for k in range(likelihood.shape[1]):
                likelihood[p, k] = state.vectors[r, LIKELIHOOD, k]
