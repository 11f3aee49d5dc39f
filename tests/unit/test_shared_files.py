"""The ways to give an item several competencies, and to change them."""

import pytest

import knowtree
from knowtree.course import changes, editing
from knowtree.errors import KnowtreeError
from knowtree.formats.files.course_table import written_path
from knowtree.formats.files.course_writer import dump_yaml
from knowtree.formats.files.courses import import_course, read_model
from tests.bank_builders import (
    category,
    declared,
    framework,
    interaction,
    package,
    qti_item,
    question,
    quiz,
    source,
)
from tests.builders import from_yaml, log
from tests.shared_builders import tagged

EXPECTED = {
    "q1": {"Sums > add"},
    "q2": {"Sums > add", "Sums > carry"},
    "q3": {"Sums > carry", "area"},
}
OUTLINE = "topics: [{name: Sums, competencies: [add, carry]}]\ncompetencies: [area]\n"


def tags(course):
    items = course.nodes[len(course.branches) :]
    return {item.id: {course.paths[n] for n in item.competencies} for item in items}


def read(text, name="course.csv", **columns):
    file = source(name, text)
    return read_model(type(file)(file.path, knowtree.Reading(columns), file.content)).model.course


def moodle_tags(*names):
    return f"<tags>{''.join(f'<tag><text>{name}</text></tag>' for name in names)}</tags>"


@pytest.mark.parametrize(
    "text",
    [
        "item,path\nq1,Sums > add\nq2,Sums > add\nq3,area\n"
        "q2,Sums > carry\nq3,Sums > carry\nq3,area",
        "item,path\nq1,Sums > add\nq2,Sums > add~~carry\nq3,area~~Sums > carry",
        "item,path\nq1,Sums > add~~add\nq2,Sums > carry ~~ Sums > add~~\n"
        "q3,Sums > carry~~area\nq3,area",
        "item,Sums > add,Sums > carry,area\nq1,1,0,0\nq2,1,1,0\nq3,0,1,1",
        "Our matrix\n\nITEM;Sums > add;Sums > carry;area;note\nq1;X;;;easy\nq2;x;x;;\nq3;;x;x;hard",
        '"","Sums > add","Sums > carry","area"\n"q1",TRUE,FALSE,FALSE\n'
        '"q2",TRUE,TRUE,FALSE\n"q3",FALSE,TRUE,TRUE',
    ],
)
def test_a_table_gives_several_competencies(text):
    assert tags(read(text)) == EXPECTED


def test_a_list_in_the_last_of_several_columns_is_within_its_topic():
    text = "item,topic,skill\nq2,Sums,add~~carry\n"
    assert tags(read(text, path=["topic", "skill"])) == {"q2": EXPECTED["q2"]}
    with pytest.raises(KnowtreeError, match=r"line 3.*only the last column"):
        read(text + "q3,Sums~~Shapes,add~~area", path=["topic", "skill"])


def test_any_row_may_give_the_key():
    course = read("item,path,key\nq,A,\nq,B,7\nq,A,")
    assert course.nodes[-1].elements[0].key == ("7",)
    assert tags(course) == {"q": {"A", "B"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,path\nq," + "~~".join("abcdefghi"), "line 2.*over 8 competencies"),
        ("item,path,key\nq,A,1\nq,B,2", "line 3.*duplicate id"),
        ("item,A,B\nq1,1,0\nq2,1,1\nq3,2,1", "line 4.*'2' under 'A' is not 1 or 0"),
        ("student,item,correct,seen\ns,q1,1,0\ns,q2,1,1", "no column 'path'"),
        ("item,topic,points,active\nq1,Sums,1,1\nq2,Sums,1,0", "no column 'path'"),
        ("item,area,points,active\nq1,Sums,1,1\nq2,Sums,1,1", "no column 'path'"),
        ("item,path\nq,T > A\nq,T", "line 3.*'T' is a topic"),
    ],
)
def test_a_bad_table_is_refused(text, message):
    with pytest.raises(KnowtreeError, match=f"(?s){message}"):
        read(text)


def test_an_item_with_no_mark_in_a_q_matrix_is_unassigned():
    assert tags(read("item,A,B\nq1,1,1\nq2,0,0"))["q2"] == {"Unassigned"}


@pytest.mark.parametrize("field", ["competencies", "parent"])
def test_yaml_lists_them_by_name_or_id_and_is_written_back(field):
    lists = {"q1": "add", "q2": "[add, Sums > carry]", "q3": "[carry, area, area]"}
    items = ", ".join(f"{{id: {item}, {field}: {names}}}" for item, names in lists.items())
    course = from_yaml(f"{OUTLINE}items: [{items}]").model.course
    assert tags(course) == EXPECTED
    assert tags(from_yaml(dump_yaml(course).decode()).model.course) == EXPECTED


@pytest.mark.parametrize(
    ("name", "why"), [("ad", "'ad' is not in the course"), ("Sums", "'Sums' is a topic")]
)
def test_yaml_refuses_what_is_no_competency(name, why):
    with pytest.raises(KnowtreeError, match=f"(?s)line 3.*{why}"):
        from_yaml(f"{OUTLINE}items: [{{id: q, competencies: [add, {name}]}}]")


def test_a_name_with_tildes_is_written_so_that_it_reads_back():
    course = from_yaml("competencies: [{name: a~~b, items: [q]}]").model.course
    assert tags(read(f"item,path\nq,{written_path(course, 1)}")) == {"q": {"a~~b"}}


def test_each_of_moodles_tags_that_names_a_standard_counts():
    standards = framework(("M", None, 1), ("M.1", "M", 1), ("M.2", "M", 2), ("M.3", "M", 3))
    bank = quiz(
        category("M.3"), question("essay", "q", more=moodle_tags("M", "hard", "m.2", "M.1"))
    )
    course, _ = import_course([standards, bank], "course")
    assert [course.nodes[n].id for n in course.nodes[-1].competencies] == ["M.2", "M.1"]


def test_with_no_framework_a_tag_counts_if_it_names_a_category():
    bank = quiz(
        category("Sums/add"),
        question("essay", "q2", more=moodle_tags("Carry", "hard", "Sums")),
        category("Sums/carry"),
        question("essay", "q1"),
    )
    assert tags(read_model(bank).model.course)["q2"] == EXPECTED["q2"]


def test_each_of_qtis_alignments_categories_and_taxon_paths_counts():
    items = {"q.xml": qti_item("q", interaction("choice", "R", "ab"), declared("R", ["a"]))}
    aligned = package(items, metadata="<guid>guid-B</guid><caseItemUri>guid-A</caseItemUri>")
    course, _ = import_course([framework(("A", None, 1), ("B", None, 2)), aligned], "course")
    assert tags(course) == {"q": {"Can do A", "Can do B"}}

    test = '<assessmentTest><assessmentItemRef href="q.xml" category="A x-y B"/></assessmentTest>'
    path = "<taxonPath><taxon><entry><string>{}</string></entry></taxon></taxonPath>".format
    kinds = f"<classification>{path('A')}{path('B')}</classification>"
    kinds += f"<classification>{path('hard')}</classification>"
    for bank in (package(items, test), package(items, metadata=kinds)):
        assert tags(read_model(bank).model.course) == {"q": {"A", "B"}}


def test_an_answer_that_is_listed_under_each_skill_counts_once_and_in_both():
    columns = ("student", "item", "path", "correct")
    table = log(("s", "q", "A", 1), ("s", "q", "B", 1), columns=columns)
    assert knowtree.diagnose(table, table)["answers"].to_list() == [1, 1, 1, 1]


def test_a_table_changes_the_tags_that_it_gives_and_says_so():
    old = knowtree.load(tagged(A=1, AB=2, C=1)).course
    table = "item,path\nA0,T > A~~C\nAB0,T > B\nAB1,\nC0,T > C"
    new = read_model(source("course.csv", table)).onto(old)
    assert tags(new) == tags(old) | {"A0": {"T > A", "T > C"}, "AB0": {"T > B"}}
    assert changes.described(old, new) == [
        "items that gain a competency: 'A0'",
        "items that lose a competency: 'AB0'",
    ]


def test_removing_a_competency_keeps_the_items_that_test_another():
    course = knowtree.load(tagged(A=1, AB=1)).course
    assert tags(editing.removed(course, course.branches["T > A"])) == {"AB0": {"T > B"}}
    assert tags(editing.removed(course, course.items["AB0"])) == {"A0": {"T > A"}}
