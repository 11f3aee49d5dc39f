"""A table or a bank as a new version of a course."""

import io
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knowtree
from knowtree.course import changes, editing
from knowtree.course.revision import revise
from knowtree.course.tree import Thresholds
from knowtree.errors import KnowtreeError, RowsError
from knowtree.formats.files.courses import read_model
from knowtree.formats.tables.sheets import write_sheet
from knowtree_console.pages.course import _sheet
from tests.bank_builders import source
from tests.builders import EXAMPLE

COURSE = knowtree.load(EXAMPLE).course
NAMES = ["A", "B", "Angles > 90°", "x>0", "=1+1", "a\\", "7", "NA", "> 5", "Unassigned"]


def onto(old, text, name="c.csv"):
    return revise(old, read_model(source(name, text)).onto(old))


def exported(course, format_="csv"):
    write_sheet(*_sheet(course), format_, out := io.BytesIO())
    return out.getvalue()


def homes(course):
    return {item: course.nodes[course.nodes[n].parent].id for item, n in course.items.items()}


def edited(edits):
    course = replace(COURSE, thresholds=Thresholds(pass_mark=0.6))
    for verb, name, at, other in edits:
        n, topic = at % len(course.branches), other % len(course.branches)
        try:
            if verb == "rename" and n:
                course = editing.changed(course, n, name, course.nodes[n].parent)
            elif verb == "move" and n:
                course = editing.changed(course, n, course.nodes[n].name, topic)
            elif verb in ("topic", "competency", "item"):
                course = editing.added(course, n, verb, name)
        except KnowtreeError:
            continue
    return course


VERBS = st.sampled_from(["rename", "move", "topic", "competency", "item"])
EDITS = st.lists(st.tuples(VERBS, st.sampled_from(NAMES), st.integers(0, 40), st.integers(0, 40)))


@settings(max_examples=60)
@given(EDITS)
def test_an_export_that_comes_back_unedited_changes_nothing(edits):
    course = edited(edits)
    assert onto(course, exported(course)) == course


def test_a_name_that_is_used_again_after_a_rename_stays_with_its_own_competency():
    course = read_model(source("c.csv", "item,path\nq1,A\nq2,Z")).model.course
    course = editing.changed(course, course.find("A"), "Angles > 90°", 0)
    course = editing.added(course, 0, "competency", "A")
    course = editing.added(course, course.find("A (2)"), "item", "q3")
    course = editing.added(course, 0, "topic", "Empty")
    assert onto(course, exported(course, "xlsx"), "c.xlsx") == course
    alone = read_model(source("c.csv", exported(course))).model.course
    assert [node.name for node in alone.nodes[1:4]] == ["Angles > 90°", "Z", "A"]
    more = onto(course, exported(course) + b"q4,,A\nq5,,Angles \\> 90\xc2\xb0\n")
    assert homes(more) == {"q1": "A", "q2": "Z", "q3": "A (2)", "q4": "A (2)", "q5": "A"}


def test_an_edited_export_renames_moves_and_removes():
    text = exported(COURSE).decode().replace("Calculus > Quadrature", "Calculus > Areas")
    text = "".join(line for line in text.splitlines(True) if not line.startswith("err-2,"))
    new = onto(COURSE, text.replace("Absolute error of 3.1", "The error of 3.1"))
    assert changes.described(COURSE, new) == [
        "items that are removed: 'err-2'",
        "items whose name or text changes: 'err-1'",
        "'Calculus > Areas' keeps the id 'Calculus > Quadrature'",
    ]
    assert new.branches == COURSE.branches


def test_a_table_with_no_keys_or_competencies_leaves_them_as_they_were():
    rows = "".join(f"{item},\n" for item in COURSE.items)
    assert onto(COURSE, f"item,path\n{rows}") == COURSE


def test_a_table_that_gives_only_keys_keeps_their_types_options_and_tolerances():
    whole = "item,path,key,type,options,tolerance\n"
    whole += "q1,A,{},,0|1|2,\nq2,A,{},,,0.1\nq3,A,{},choices,a|b|c,"
    old = read_model(source("c.csv", whole.format(1, 2.5, "a|b"))).model.course
    new = onto(old, "item,path,key\nq1,A,2\nq2,A,3.5\nq3,A,a|c")
    assert new == onto(old, whole.format(2, 3.5, "a|c"))


def test_items_with_no_competency_are_listed_and_kept():
    file = source("c.csv", "item,topic,skill\nq1,T,A\nq2,T,\nq3,,\nq1,,")
    imported = read_model(replace(file, reading=knowtree.Reading({"path": ["topic", "skill"]})))
    assert homes(imported.model.course) == {
        "q1": "T > A",
        "q2": "T > Unassigned",
        "q3": "Unassigned",
    }
    assert imported.notes[0].endswith("'q2', 'q3'")


def test_every_bad_row_of_a_course_table_is_named():
    text = "item,path,key,options\nq1,A,E,A|B\n,A,,\nq3,A >,,\nq4,T,,\nq5,T > B,,\nq6,A >,,"
    with pytest.raises(RowsError) as refusal:
        read_model(source("c.csv", text))
    assert [line for line, _ in refusal.value.problems] == [2, 3, 4, 5, 7]
