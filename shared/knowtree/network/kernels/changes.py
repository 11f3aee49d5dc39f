"""Picks the nodes to report, and writes them.

A code is 4 * node + verdict, where verdict 0 is untested.
"""

from typing import NamedTuple

from knowtree.network.kernels.layout import Network
from knowtree.network.kernels.tags import is_shared, span_of, steps_in
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner, kernel

_VERDICT, _PRESENT, _ON_PATH = 3, 4, 8
_OPEN_ARRAY, _CLOSE_ARRAY, _CLOSE_OBJECT, _COMMA = b"[]},"


class Lists(NamedTuple):
    """A list for each of S students."""

    first: Array  # [S + 1]
    values: Array


@kernel
def pick_each(
    network: Network, before: Lists, after: Lists, touched: Lists, flags: Array, out: Lists
) -> None:
    """Pick the verdicts that differ, and the paths from the `touched` nodes to the root.

    `out` gets places in `after.values`; first, for a node that is no longer there, -1 - node.
    `flags` [N] is scratch: zero between calls.
    """
    n = 0
    for s in range(len(after.first) - 1):
        for a in range(after.first[s], after.first[s + 1]):
            flags[after.values[a] >> 2] = _PRESENT
        for b in range(before.first[s], before.first[s + 1]):
            node, verdict = before.values[b] >> 2, before.values[b] & _VERDICT
            if flags[node]:
                flags[node] |= verdict
            elif verdict:
                out.values[n] = -1 - node
                n += 1
        for t in range(touched.first[s], touched.first[s + 1]):
            node = touched.values[t]
            if node >= len(network.transition) and is_shared(network, node):
                for step in network.steps[steps_in(span_of(network, node))]:
                    if flags[step.node]:
                        flags[step.node] |= _ON_PATH
            while node >= 0:
                if flags[node]:
                    flags[node] |= _ON_PATH
                node = network.parent[node]
        for a in range(after.first[s], after.first[s + 1]):
            node = after.values[a] >> 2
            if flags[node] != _PRESENT | after.values[a] & _VERDICT:
                out.values[n] = a
                n += 1
            flags[node] = 0
        out.first[s + 1] = n


@kernel
def write_each(picked: Lists, nodes: Lists, verdicts: Lists, numbers: Array, out: Lists) -> None:
    """Write each student's picked codes as a JSON array of objects, in the bytes of `out`.

    `nodes` has the text that opens each node's object, and `verdicts` that which follows for each
    verdict. `numbers` is a JSON array with a value to end each picked code's object.
    """
    text, at, number = out.values, 0, 1
    for s in range(len(picked.first) - 1):
        text[at] = _OPEN_ARRAY
        at += 1
        for p in range(picked.first[s], picked.first[s + 1]):
            if p > picked.first[s]:
                text[at] = _COMMA
                at += 1
            at = _copy(nodes, picked.values[p] >> 2, text, at)
            at = _copy(verdicts, picked.values[p] & _VERDICT, text, at)
            while numbers[number] != _COMMA and numbers[number] != _CLOSE_ARRAY:
                text[at] = numbers[number]
                at, number = at + 1, number + 1
            text[at] = _CLOSE_OBJECT
            at, number = at + 1, number + 1
        text[at] = _CLOSE_ARRAY
        at += 1
        out.first[s + 1] = at


@inner
def _copy(parts: Lists, part: int, text: Array, at: int) -> int:
    """Return where the part ends in the text."""
    source = parts.values[parts.first[part] : parts.first[part + 1]]
    target = text[at:]
    for byte in range(len(source)):
        target[byte] = source[byte]
    return at + len(source)
