"""Finds a shared item's tags and steps in the network."""

from typing import Any

from knowtree.network.kernels.layout import Network
from knowtree.numerics.compiled import inner, int64


@inner
def span_of(network: Network, item: int) -> Any:
    """Only a course with shared items has spans."""
    return network.spans[item - len(network.transition)]


@inner
def is_shared(network: Network, item: int) -> bool:
    return len(network.spans) > 0 and span_of(network, item).tags > 0


@inner
def steps_in(span: Any) -> slice:
    """The item's part of `network.steps`."""
    return slice(span.first_step, span.first_step + span.steps)


@inner
def tags_in(span: Any) -> slice:
    """The item's part of `network.tags` and `network.tag_can`."""
    return slice(span.first_tag, span.first_tag + span.tags)


@inner
def tag_step(span: Any, tag: int) -> int:
    """The step of one of an item's tags. Both are counted from the item's first."""
    return int64(span.steps - span.tags + tag)


@inner
def competency_of(network: Network, span: Any, tag: int) -> int:
    return int64(network.steps[span.first_step + tag_step(span, tag)].node)
