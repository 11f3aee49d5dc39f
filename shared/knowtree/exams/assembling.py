"""Builds parallel papers to a blueprint, as informative as can be at the pass mark.

Papers share only the included items. They are also kept level: in their points, their information,
and the marks that the usual student and one at the pass mark can expect.
"""

import numpy as np
from scipy import optimize, sparse

from knowtree import limits
from knowtree.contracts.papers import AssembledPaper, Blueprint, ChosenItem
from knowtree.errors import KnowtreeError
from knowtree.exams.bank import Bank
from knowtree.exams.requirements import Requirements
from knowtree.exams.solving import Problem, Solver, conflict
from knowtree.network import curves
from knowtree.network.model import Model
from knowtree.network.scores import scores_by_course_level
from knowtree.numerics.arrays import Array

_GAP = 0.01
"""The papers' information is within this share of the best from the shortlist."""
_LEVEL_WITHIN = np.array([0.0, 0.004, 0.004, 0.02])
"""How far a paper may be from the papers' mean at no cost, as a share of that mean: in points, in
the usual marks, in the marks at the pass mark, and in information."""
_COST_OF_A_GAP = 5
"""Beyond that, a further 1% costs as much as so many percent of the information."""
_SHORTLIST = 1.5
"""The first shortlist has so many items for each place in the papers."""
_FURTHEST_PASS_LEVEL = 2.0


def assemble(model: Model, bank: Bank, blueprint: Blueprint) -> list[AssembledPaper]:
    """Raises if the blueprint cannot be met, and names the requirements that conflict."""
    requirements, solver = Requirements(model, bank, blueprint), Solver(limits.ASSEMBLY_SECONDS)
    at_pass_mark, information = _at_the_pass_mark(model)
    measures = np.array(
        [bank.points, bank.points * bank.p_correct, bank.points * at_pass_mark, information]
    )
    ranked = _best_first(requirements, information)
    size = int(_SHORTLIST * blueprint.papers * blueprint.length) + 20
    while ranked is not None:
        shortlist = np.union1d(ranked[:size], requirements.included)
        chosen = _level_papers(solver, requirements, shortlist, measures[:, shortlist])
        if chosen is not None:
            return [_described(model, bank, shortlist[row], measures) for row in chosen]
        is_hopeless = size >= len(ranked) or not _can_hold(solver, requirements, slice(None))
        ranked, size = None if is_hopeless else ranked, 4 * size
    raise KnowtreeError(_why_not(solver, requirements))


def _at_the_pass_mark(model: Model) -> tuple[Array, Array]:
    """Each item's expected score and Fisher information, where mastery of the course is a half."""
    scores, levels = scores_by_course_level(model.network), curves.grid(model.parameters.levels)
    mastery = model.network.mastery[0]
    level = np.interp(0, np.log(mastery / (1 - mastery)), levels)
    level = np.clip(level, -_FURTHEST_PASS_LEVEL, _FURTHEST_PASS_LEVEL)
    weights = [np.interp(level, levels, unit) for unit in np.eye(len(levels))]
    score, slope = scores @ weights, np.gradient(scores, levels, axis=1) @ weights
    return score, slope**2 / (score * (1 - score))


def _best_first(requirements: Requirements, information: Array) -> Array | None:
    """The items, by their information less what they use up of the requirements.

    Those prices are from all the papers as one, with fractions of items. None if that cannot be.
    """
    blueprint, matrix = requirements.blueprint, requirements.matrix.tocsr()
    low, high = (blueprint.papers * bound for bound in requirements.bounds(blueprint.length))
    both_ways, edges = sparse.vstack([matrix, -matrix], "csr"), np.concatenate([high, -low])
    stock = np.ones(len(information))
    stock[requirements.included] = blueprint.papers
    found = optimize.linprog(
        -information,
        both_ways[np.isfinite(edges)],
        edges[np.isfinite(edges)],
        bounds=np.column_stack([0 * stock, stock]),
        options={"presolve": False},
    )
    if found.x is None:
        return None
    return np.lexsort([found.lower.marginals + found.upper.marginals, found.x <= 0])


def _side_by_side(
    requirements: Requirements, columns: sparse.csc_array, stock: Array, rows: Array | slice
) -> Problem:
    """The papers' choices one after another, from columns that are items or kinds of item."""
    blueprint = requirements.blueprint
    one = Problem(columns, *requirements.bounds(blueprint.length), stock).with_rows(rows)
    is_shared = columns[[1]].toarray()[0] > 0
    uses = sparse.hstack([sparse.eye_array(len(stock))] * blueprint.papers)
    return Problem(
        sparse.vstack([sparse.block_diag([one.matrix] * blueprint.papers), uses], "csc"),
        np.concatenate([np.tile(one.low, blueprint.papers), 0 * stock]),
        np.concatenate([np.tile(one.high, blueprint.papers), np.where(is_shared, np.inf, stock)]),
        np.tile(stock, blueprint.papers),
    )


def _level_papers(
    solver: Solver, requirements: Requirements, items: Array, measures: Array
) -> Array | None:
    """[papers, items]: whether each is in each paper. None if these items cannot fill them."""
    blueprint = requirements.blueprint
    papers, count = blueprint.papers, len(measures)
    plain = _side_by_side(
        requirements, requirements.matrix[:, items], np.ones(len(items)), slice(None)
    )
    shares = measures / np.maximum(measures.mean(axis=1, keepdims=True) * blueprint.length, 1e-12)
    # After the choices come each measure's mean over the papers, and its largest costly gap.
    totals = sparse.block_diag([sparse.coo_array(shares)] * papers)
    means, gaps = np.tile(np.eye(count), (papers, 1)), np.tile(np.eye(count), (papers, 1))
    rows = [
        [plain.matrix, None, None],
        [totals, -means * (1 + _LEVEL_WITHIN), -gaps],
        [-totals, means * (1 - _LEVEL_WITHIN), -gaps],
    ]
    problem = Problem(
        sparse.block_array(rows, format="csc"),
        np.concatenate([plain.low, np.full(2 * papers * count, -np.inf)]),
        np.concatenate([plain.high, np.zeros(2 * papers * count)]),
        np.concatenate([plain.stock, np.full(2 * count, np.inf)]),
    )
    gains = np.concatenate(
        [np.tile(shares[-1], papers) / papers, np.zeros(count), np.full(count, -_COST_OF_A_GAP)]
    )
    found = solver.best(problem, gains, _GAP, np.isfinite(problem.stock).astype(int))
    return None if found is None else found[: len(plain.stock)].reshape(papers, -1) > 0


def _can_hold(solver: Solver, requirements: Requirements, rows: Array | slice) -> bool:
    kinds = requirements.kinds
    return solver.allows(
        _side_by_side(requirements, kinds.matrix, np.bincount(kinds.of_item), rows)
    )


def _why_not(solver: Solver, requirements: Requirements) -> str:
    blueprint, items = requirements.blueprint, requirements.matrix.shape[1]
    papers = "a paper" if blueprint.papers == 1 else f"{blueprint.papers} separate papers"
    names = conflict(requirements, lambda rows: _can_hold(solver, requirements, rows))
    wanted = f"{papers} of {blueprint.length} items from a bank of {items:,}"
    if names:
        wanted += f", with {names}"
    return f"the blueprint cannot be met: there is no way to make {wanted}"


def _described(model: Model, bank: Bank, items: Array, measures: Array) -> AssembledPaper:
    course, chosen = model.course, []
    for place in items.tolist():
        estimate, seconds = bank.estimates[place], float(bank.seconds[place])
        chosen.append(
            ChosenItem(
                item=estimate["item"],
                points=float(bank.points[place]),
                competency=course.paths[model.shape.first_competency[place]],
                type=bank.types[place],
                seconds=None if np.isnan(seconds) else seconds,
                p_correct=estimate["p_correct"],
                source=estimate["source"],
            )
        )
    points, marks, pass_marks, information = measures[:, items].sum(axis=1).round(9).tolist()
    minutes = float(bank.seconds[items].sum() / 60)
    return AssembledPaper(
        items=chosen,
        points=points,
        minutes=None if np.isnan(minutes) else minutes,
        marks=marks,
        pass_marks=pass_marks,
        information=information,
    )
