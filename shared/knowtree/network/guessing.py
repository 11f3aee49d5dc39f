"""What is assumed of guesses and slips before an item has been answered."""

from knowtree.course.tree import Node
from knowtree.network.parameters import Parameters

_LEAST_CHANCE = 0.01


def chances_of(item: Node) -> list[float | None]:
    """The chance of guessing each element, or None where it is not known."""
    chances = [element.chance for element in item.elements] or [None]
    return [None if chance is None else min(max(chance, _LEAST_CHANCE), 0.5) for chance in chances]


def prior_elements(item: Node, parameters: Parameters) -> tuple[tuple[float, float], ...]:
    """Each element's guess and slip, before the item has been answered."""
    return tuple((chance or parameters.guess, parameters.slip) for chance in chances_of(item))
