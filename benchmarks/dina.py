"""The higher-order DINA model, the usual rival where items test several competencies.

A student has each skill or not, with probability sigmoid(slope * ability + intercept). An item is
right with probability 1 - slip if they have all its skills, and else with probability guess.
"""

import numpy as np
import polars as pl
from scipy import optimize, sparse, special

from knowtree.numerics.arrays import Array

MOST_SKILLS = 16
"""Every combination of the skills is tried."""
_ABILITY = np.linspace(-4, 4, 21)
_LOG_WEIGHTS = special.log_softmax(-(_ABILITY**2) / 2)
_PRIOR_SD = 2.0


def predict(train: pl.DataFrame, test: pl.DataFrame, needs: Array) -> Array:
    """Fit by marginal likelihood, and predict each test answer from that student's earlier ones.

    `needs` [items, skills] is the Q-matrix. The tables are as for `baselines.irt`.
    """
    items, skills = needs.shape
    has = (np.arange(2**skills)[:, None] >> np.arange(skills) & 1).astype(float)
    # Combinations of skills that can do the same items are one class.
    can, class_of = np.unique((1 - has) @ needs.T == 0, axis=0, return_inverse=True)
    student = train["student"].rank("dense").to_numpy() - 1
    seen = sparse.csr_array(
        (np.ones(len(train)), (student, _outcomes(train, items))), (student.max() + 1, 2 * items)
    )
    # The logits of right given cannot, and given can; then the skills' slopes and intercepts.
    start = np.repeat([-1.4, 2.0, 1.5, 0.5], [items, items, skills, skills])

    def tables(x: Array) -> tuple[Array, Array, Array]:
        """log P(outcome | class), P(skills, ability), and P(a skill | ability)."""
        cannot, able, slope, intercept = np.split(x, np.cumsum([items, items, skills]))
        logit = np.where(can, able, cannot).T
        by_skill = slope[:, None] * _ABILITY + intercept[:, None]
        log_joint = has @ by_skill + special.log_expit(-by_skill).sum(axis=0) + _LOG_WEIGHTS
        log_outcome = special.log_expit(np.vstack([-logit, logit]))
        return log_outcome, np.exp(log_joint), special.expit(by_skill)

    def cost(x: Array) -> tuple[float, Array]:
        log_outcome, joint, by_skill = tables(x)
        prior = np.bincount(class_of, joint.sum(axis=1))
        scores = seen @ log_outcome + np.log(prior)
        posterior = special.softmax(scores, axis=1)
        wrong, right = np.split(seen.T @ posterior, 2)
        residual = right - (wrong + right) * np.exp(log_outcome[items:])
        counts = joint * (posterior.sum(axis=0) / prior)[class_of, None]
        surplus = has.T @ counts - by_skill * counts.sum(axis=0)
        by_item = [(residual * side).sum(axis=1) for side in (~can.T, can.T)]
        gradient = np.concatenate([*by_item, surplus @ _ABILITY, surplus.sum(axis=1)])
        away = (x - start) / _PRIOR_SD
        value = away @ away / 2 - special.logsumexp(scores, axis=1).sum()
        return value, away / _PRIOR_SD - gradient

    log_outcome, joint, _ = tables(optimize.minimize(cost, start, jac=True, method="L-BFGS-B").x)
    log_prior, chances = np.log(np.bincount(class_of, joint.sum(axis=1))), []
    for rows in test.partition_by("student"):
        terms = log_outcome[_outcomes(rows, items)]
        posterior = special.softmax(terms.cumsum(axis=0) - terms + log_prior, axis=1)
        right = np.exp(log_outcome[items + rows["index"].to_numpy()])
        chances.append((posterior * right).sum(axis=1))
    return np.concatenate(chances)


def _outcomes(rows: pl.DataFrame, items: int) -> Array:
    return (rows["index"] + items * rows["correct"]).to_numpy()
