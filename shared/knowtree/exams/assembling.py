"""Builds parallel papers to a blueprint, as informative as can be at the pass mark.

Papers share only the included items. They are also kept level: in their points, their information,
and the marks that the usual student and one at the pass mark can expect.
"""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse

from knowtree import limits
from knowtree.contracts.papers import AssembledPaper, Blueprint, ChosenItem
from knowtree.course.tree import Course
from knowtree.errors import KnowtreeError, listed
from knowtree.exams.bank import Bank
from knowtree.exams.information import after_better_items, at_pass_mark
from knowtree.exams.layouts import as_one, one_paper, side_by_side, why_not
from knowtree.exams.requirements import Requirements
from knowtree.exams.solving import Problem, Solver
from knowtree.network.model import Model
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
_SPARE_ITEMS = 20
_PATIENCE = 300
"""After so many nodes of its search, the solver settles for the best papers that it has found."""


def assemble(model: Model, bank: Bank, blueprint: Blueprint) -> list[AssembledPaper]:
    """Raises if the blueprint cannot be met, and names the requirements that conflict."""
    blueprint = _without_items_out_of_use(model.course, blueprint)
    requirements, solver = Requirements(model, bank, blueprint), Solver(limits.ASSEMBLY_SECONDS)
    score, information = at_pass_mark(model)
    worth = after_better_items(model, information, blueprint.papers, blueprint.length)
    measures = bank.points * np.array([np.ones(len(score)), bank.p_correct, score])
    measures = np.vstack([measures, information])
    for items in _shortlists(requirements, worth):
        chosen = _level_papers(solver, requirements, items, worth[items], measures[:, items])
        if chosen is not None:
            return [_described(model, bank, items[row], measures) for row in chosen]
        _check(solver, requirements)
    _check(solver, requirements)
    raise KnowtreeError("no papers were found that meet the blueprint; loosen it")


def _without_items_out_of_use(course: Course, blueprint: Blueprint) -> Blueprint:
    """A field test goes only in a paper that includes it, and a retired item in none."""
    retired = [i for i in blueprint.include if course.status_of(i) in ("retired", "dropped")]
    if retired:
        raise KnowtreeError(f"the blueprint includes retired items: {listed(retired)}")
    others = sorted(course.statuses.keys() - {*blueprint.include, *blueprint.exclude})
    return blueprint.model_copy(update={"exclude": [*blueprint.exclude, *others]})


def _check(solver: Solver, requirements: Requirements) -> None:
    why = why_not(solver, requirements)
    if why is not None:
        raise KnowtreeError(f"the blueprint cannot be met: {why}")


def _shortlists(requirements: Requirements, worth: Array) -> Iterator[Array]:
    """Ever longer lists of the best items, up to the whole bank. None if it plainly cannot do."""
    blueprint, ranked = requirements.blueprint, _best_first(requirements, worth)
    if ranked is None:
        return
    size = int(_SHORTLIST * blueprint.papers * blueprint.length) + _SPARE_ITEMS
    while size < len(ranked):
        yield np.union1d(ranked[:size], requirements.included)
        size *= 4
    yield np.sort(ranked)


def _best_first(requirements: Requirements, worth: Array) -> Array | None:
    """The items, by their worth less what they use up of the requirements.

    Those prices are from all the papers as one, with fractions of items. None if that cannot be.
    """
    items = np.arange(len(worth))
    paper = one_paper(requirements, items, np.ones(len(items)))
    is_included = np.isin(items, requirements.included)
    matrix, low, high, stock = as_one(paper, requirements.blueprint.papers, is_included)
    both_ways, edges = sparse.vstack([matrix, -matrix], "csr"), np.concatenate([high, -low])
    found = optimize.linprog(
        -worth,
        both_ways[np.isfinite(edges)],
        edges[np.isfinite(edges)],
        bounds=np.column_stack([0 * stock, stock]),
        options={"presolve": False},
    )
    if found.x is None:
        return None
    return np.lexsort([found.lower.marginals + found.upper.marginals, found.x <= 0])


def _level_papers(
    solver: Solver, requirements: Requirements, items: Array, worth: Array, measures: Array
) -> Array | None:
    """[papers, items]: whether each is in each paper. None if these items cannot fill them."""
    blueprint = requirements.blueprint
    papers, count = blueprint.papers, len(measures)
    paper = one_paper(requirements, items, np.ones(len(items)))
    plain = side_by_side(paper, papers, np.isin(items, requirements.included))
    shares = measures / np.maximum(measures.mean(axis=1, keepdims=True) * blueprint.length, 1e-12)
    # After the choices come each measure's mean over the papers, and its largest costly gap.
    totals = sparse.block_diag([sparse.coo_array(shares)] * papers)
    means = gaps = np.tile(np.eye(count), (papers, 1))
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
    by_item = np.tile(worth / max(worth.mean(), 1e-300), papers) / (papers * blueprint.length)
    gains = np.concatenate([by_item, np.zeros(count), np.full(count, -_COST_OF_A_GAP)])
    found = solver.best(problem, gains, _GAP, np.isfinite(problem.stock).astype(int), _PATIENCE)
    return None if found is None else found[: len(plain.stock)].reshape(papers, -1) > 0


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
