"""A roster: a row for each student and group."""

import time
from datetime import date

import polars as pl

from knowtree import limits
from knowtree.contracts.events import EPOCH, MICROSECOND
from knowtree.course.tree import Course
from knowtree.errors import listed
from knowtree.formats.files.id_columns import check_ids, keep_course, note_twins, read_students
from knowtree.formats.tables.grid import LINE
from knowtree.formats.tables.reader import Table
from knowtree.formats.tables.source import notes
from knowtree.formats.tables.times import DAY, read_times

FIELDS = ("student", "group", "name", "enrolled_at", "course")


def read_roster(table: Table, course: Course) -> pl.DataFrame:
    """line, student, time, groups and name: a student's rows of one time are one enrolment.

    A blank group puts the student in none. Without times, the roster holds from now on.
    """
    table.require("student", "group")
    table.layout = "a row for each student and group"
    read_students(table)
    keep_course(table, course)
    if table.others:
        notes.warning("%s: columns not used: %s", table.source, listed(table.others.values()))
    if "name" not in table.rows.columns:
        table.rows = table.rows.with_columns(name=pl.lit(None, pl.String))
    for name in ("group", "name"):
        check_ids(table, name, required=False)
    note_twins(table, table.rows["group"].drop_nulls().unique(), "groups")
    now, when = time.time_ns() // 1000, pl.col("enrolled_at")
    if "enrolled_at" in table.rows.columns and table.rows["enrolled_at"].is_not_null().any():
        table.reject(when.is_null(), "enrolled_at is blank, though other rows have it")
        read_times(table, "enrolled_at")
        table.reject(when > now + limits.CLOCK_SKEW / MICROSECOND, "enrolled_at is in the future")
        table.rows = table.rows.with_columns(enrolled_at=_up_to(table.rows["enrolled_at"], now))
    else:
        table.rows = table.rows.with_columns(enrolled_at=pl.lit(now, pl.Int64))
    table.reject(
        pl.col("group").n_unique().over("student", when) > limits.STUDENT_GROUPS,
        f"a student is in at most {limits.STUDENT_GROUPS} groups",
    )
    return table.rows.group_by("student", when.alias("time"), maintain_order=True).agg(
        pl.col(LINE).first(),
        pl.col("name").drop_nulls().last(),
        groups=pl.col("group").drop_nulls().unique().sort(),
    )


def _up_to(times: pl.Series, now: int) -> pl.Series:
    """A time ahead, or today's bare date, means from now on. Such times keep their order."""
    is_current = times > now
    if (times % DAY == 0).all():
        local_today = (date.today() - EPOCH.date()).days * DAY
        is_current = times >= min(now - now % DAY, local_today)
    places = times.set(~is_current, None).rank("dense").cast(pl.Int64)
    return (now + places).fill_null(times)
