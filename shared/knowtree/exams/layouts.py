"""A blueprint's papers as problems for the solver, and why a bank cannot meet it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from knowtree.exams.requirements import Requirements
from knowtree.exams.solving import Problem, Solver, conflict
from knowtree.numerics.arrays import Array


def one_paper(requirements: Requirements, items: Array, stock: Array) -> Problem:
    """From these items, each of which stands for so many that are like it."""
    bounds = requirements.bounds(requirements.blueprint.length)
    return Problem(requirements.matrix[:, items], *bounds, stock)


def as_one(paper: Problem, papers: int, is_included: Array) -> Problem:
    """All the papers together, as if they were one long paper."""
    stock = paper.stock * np.where(is_included, papers, 1)
    return Problem(paper.matrix, papers * paper.low, papers * paper.high, stock)


def side_by_side(paper: Problem, papers: int, is_included: Array) -> Problem:
    """The papers' choices one after another. They share only the included items."""
    uses = sparse.hstack([sparse.eye_array(len(paper.stock))] * papers)
    return Problem(
        sparse.vstack([sparse.block_diag([paper.matrix] * papers), uses], "csc"),
        np.concatenate([np.tile(paper.low, papers), np.zeros(len(paper.stock))]),
        np.concatenate([np.tile(paper.high, papers), np.where(is_included, np.inf, paper.stock)]),
        np.tile(paper.stock, papers),
    )


def why_not(solver: Solver, requirements: Requirements) -> str | None:
    """In words, why the bank cannot meet the blueprint. None if it can.

    The layouts that are quick to solve are tried first, since they show most conflicts.
    """
    blueprint, every_row = requirements.blueprint, np.arange(len(requirements.names))
    for layout in (as_one, _alone, side_by_side):
        allows = partial(_allows, solver, requirements, layout)
        if not allows(every_row):
            papers = "a paper" if blueprint.papers == 1 else f"{blueprint.papers} separate papers"
            bank = f"a bank of {requirements.matrix.shape[1]:,}"
            names = conflict(requirements, allows)
            return (
                f"there is no way to make {papers} of {blueprint.length} items from {bank}{names}"
            )
    return None


def _alone(paper: Problem, papers: int, is_included: Array) -> Problem:
    return paper


def _allows(
    solver: Solver,
    requirements: Requirements,
    layout: Callable[[Problem, int, Array], Problem],
    rows: Array,
) -> bool:
    kinds = requirements.kinds(rows)
    paper = one_paper(requirements, kinds.first, np.bincount(kinds.of_item)).with_rows(rows)
    is_included = np.isin(kinds.first, requirements.included)
    problem = layout(paper, requirements.blueprint.papers, is_included)
    return solver.allows(problem, in_fractions=layout is as_one)
