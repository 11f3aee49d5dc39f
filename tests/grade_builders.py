"""Simulated transcripts."""

import numpy as np
import polars as pl

from tests.builders import ROOT

SEVEN = ROOT / "examples" / "grades" / "seven-courses.bif"
ORDER = ["A", "H", "G", "Pr", "M", "D", "R"]


def marks(students, courses=5, blank=0.0, seed=0, school=0):
    """Whole marks out of 100, from a general ability and three special ones. Schools differ."""
    rng = np.random.default_rng([0, school])
    general, special = rng.uniform(0.45, 0.85, courses), rng.uniform(0, 0.5, courses)
    family, middle = rng.integers(3, size=courses), rng.uniform(0.8, 1.5, courses)
    rng = np.random.default_rng([1, school, seed])
    level = rng.normal(size=(students, 1)) * general
    level += rng.normal(size=(students, 3))[:, family] * special
    level += rng.normal(size=(students, courses)) * np.sqrt(1 - general**2 - special**2)
    values = np.round(100 / (1 + np.exp(-middle - 0.9 * level)))
    values[rng.random(values.shape) < blank] = np.nan
    return table(values, [f"c{n:02}" for n in range(courses)], f"s{seed}-")


def seven_courses(students, seed=0):
    """90 for a course that is reached and 60 for one that is not, by Liu and Li's tables."""
    rng = np.random.default_rng(seed)
    a = rng.random(students) < 0.35
    h = a | (rng.random(students) < 0.28)
    chances = [
        [0.11, 0.19, 0.17, 0.14, 0.22],
        [0.21, 0.50, 0.50, 0.21, 0.57],
        [0.85, 0.96, 0.81, 0.89, 0.93],
    ]
    rest = rng.random((students, 5)) < np.array(chances)[a.astype(int) + h]
    return table(60.0 + 30 * np.column_stack([a, h, rest]), ORDER)


def table(values, courses, prefix="s"):
    students = pl.Series("student", [f"{prefix}{n}" for n in range(len(values))])
    return pl.DataFrame(values, courses, orient="row").fill_nan(None).insert_column(0, students)


def long(wide):
    return wide.unpivot(index="student", variable_name="course", value_name="grade").drop_nulls()


def grade(course="c00", mark=85, student="s", **fields):
    """A grade event's fields, as they go in JSON."""
    usual = {"id": "1", "course": course, "student": student, "grade": mark}
    return usual | {"graded_at": "2026-03-02T09:00:00Z"} | fields
