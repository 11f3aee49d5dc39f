"""Verdicts on simulated students who miss lessons, learn and forget. They are not our network's.

Each week a class is taught one skill and practises it, and is quizzed on three earlier ones. A
student's skill is continuous. A lesson raises it unless it is missed, each answer raises it a
little, and between weeks it sinks toward a floor. The truth is whether the student's expected score
on the skill's items, at the end, reaches the pass mark.
"""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from scipy.special import expit

import knowtree
from knowtree.formats.files.stored import RULES_BEFORE_4
from knowtree.network.parameters import Parameters
from knowtree_cli.display import show_table

_SKILLS, _ITEMS, _WEEKS_AFTER = 20, 30, 10
_MISSED, _LESSON, _PRACTICE = 0.15, 2.5, 0.06
_PACES = {"slow": (0.97, 0.15), "fast": (0.9, 0.4)}
"""The share of a gain that is kept for a week, and the chance of revising a skill for a quiz."""
_FIRST_DAY = datetime(2025, 9, 1, 9, tzinfo=UTC)
_EASE = np.random.default_rng(0).normal(0, 0.8, (_SKILLS, _ITEMS))


def course_table() -> pl.DataFrame:
    rows = [
        (f"{skill}-{item}", f"unit {skill // 4} > skill {skill}")
        for skill in range(_SKILLS)
        for item in range(_ITEMS)
    ]
    return pl.DataFrame(rows, ["item", "path"], orient="row")


def _chance(level: np.ndarray, ease: np.ndarray) -> np.ndarray:
    return 0.15 + 0.8 * expit(1.3 * level + ease)


def school_year(students: int, seed: int, pace: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The answers, and the truth on each skill after the last week."""
    kept, revising = _PACES[pace]
    rng, rows, truths = np.random.default_rng(seed), [], []
    for student in range(students):
        floor = rng.normal(-1.2, 0.8) + rng.normal(0, 0.4, _SKILLS)
        level = floor.copy()
        for week in range(_SKILLS + _WEEKS_AFTER):
            level = floor + kept * (level - floor)
            quizzed = rng.permutation(min(week, _SKILLS))[:3]
            # A quiz is sometimes revised for, which also mends a missed lesson.
            revised = quizzed[rng.random(len(quizzed)) < revising]
            level[revised] = np.maximum(level[revised], floor[revised] + _LESSON)
            asked = np.repeat(quizzed, 3).tolist()
            if week < _SKILLS:
                level[week] += _LESSON * (rng.random() > _MISSED)
                asked += [week] * 8
            for minute, skill in enumerate(asked):
                item = rng.integers(_ITEMS)
                right = rng.random() < _chance(level[skill], _EASE[skill, item])
                time = _FIRST_DAY + timedelta(weeks=week, minutes=minute)
                rows.append((f"s{student}", f"{skill}-{item}", int(right), time.isoformat()))
                level[skill] += _PRACTICE
        passes = _chance(level[:, None], _EASE).mean(axis=1) >= 0.7
        truths += [
            (f"s{student}", f"unit {n // 4} > skill {n}", bool(p)) for n, p in enumerate(passes)
        ]
    return (
        pl.DataFrame(rows, ["student", "item", "correct", "answered_at"], orient="row"),
        pl.DataFrame(truths, ["student", "node", "truth"], orient="row"),
    )


def compare(pace: str) -> None:
    course = course_table()
    (pilot, _), (answers, truth) = school_year(200, 1, pace), school_year(500, 2, pace)
    fitted = knowtree.fit(course, pilot).model
    timeless = Parameters(**dict(fitted.parameters) | RULES_BEFORE_4)
    models = {
        "knowtree": fitted,
        "knowtree, priors": knowtree.load(course),
        "the same items, no fading": knowtree.Model(fitted.course, timeless),
    }
    rows = []
    for name, model in models.items():
        found = knowtree.diagnose(model, answers, items=False).join(truth, ["student", "node"])
        agrees = (found["probability"] > 0.5) == found["truth"]
        decided = found["verdict"] != "uncertain"
        brier = ((found["probability"] - found["truth"]) ** 2).mean()
        shares = (agrees.mean(), agrees.filter(decided).mean(), decided.mean())
        rows.append((name, *(f"{share:.1%}" for share in shares), brier))
    by_skill = answers.join(course, "item", maintain_order="left").group_by("student", node="path")
    right = pl.col("correct")
    for name, score in (
        ("percent correct", right.mean()),
        ("moving average", right.ewm_mean(alpha=0.15).last()),
    ):
        found = by_skill.agg(passes=score >= 0.7).join(truth, ["student", "node"])
        share = (found["passes"] == found["truth"]).mean()
        rows.append((name, f"{share:.1%}", f"{share:.1%}", "100%", 1 - share))
    print(f"With {pace} change, {truth['truth'].mean():.0%} of the skills are truly mastered.")
    show_table(["", "all skills", "decided verdicts", "share decided", "Brier"], rows)


def main() -> None:
    for pace in _PACES:
        compare(pace)
