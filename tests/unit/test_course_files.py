import json

import pytest
import yaml

import knowtree
from knowtree import limits
from knowtree.errors import KnowtreeError, LimitError
from tests.builders import EXAMPLE, bank, from_yaml, log

NAMES = ["C++ (intro)", "NA", "1e5", "007", "数学", "no", "x>0"]


def table(tmp_path, text):
    (path := tmp_path / "course.csv").write_text(text)
    return knowtree.load(path).course


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "topics:\n- {id: a, parent: b}\n- {id: b, parent: a}\nitems: [q]",
            "line 2: cycle: 'a' is under 'b' is under 'a'",
        ),
        ("topics:\n- &t\n  name: a\n  topics:\n  - *t", "line 5: cycle"),
        ("competencies:\n- name: a\n- name: a", "line 3: duplicate id 'a', first used on line 2"),
        ("competencies:\n- name: a\n  items:\n  - q\n  - q", "line 5: duplicate id 'q'"),
        ("competencies:\n- id: a\n  items:\n  - a", "line 4: duplicate id 'a'"),
        ("topics:\n- name: a\n  items:\n  - q", "line 4: item 'q' has no competency"),
        ("name: x\nitems: [q]", "line 2: item 'q' has no competency"),
        ("topics:\n- {name: a, parent: b}\nitems: [q]", "line 2: unknown parent 'b'"),
        ("name: x\npass_mark: 70", "line 2: pass_mark"),
        ("name: x\npass_mrak: 0.5", "line 2: unknown key 'pass_mrak'; did you mean pass_mark"),
        (
            "competencies:\n- name: a\n  items:\n  - {id: q, options: [a, b], key: c}",
            "line 4: the key 'c' is not among",
        ),
        (
            "competencies:\n- name: a\n  items:\n  - {id: q, type: number, key: two}",
            "line 4: the key 'two' is not a number",
        ),
        ("name: [x\nid: y", "line 2: not valid YAML"),
        ("name: x", "has no items"),
        ("[" * 100_000, "nesting depth"),
        ("{name: a, topics: [" * 400 + "]}" * 400, "at most 64 levels"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_in_yaml_is_named_with_its_line(text, message):
    with pytest.raises(KnowtreeError, match=message):
        from_yaml(text)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("q1,A > B\n\nq2,A >\n,B\n", "line 4: the path .*\n.*line 5: the item is blank"),
        ("q1,A\nq2,A > B\n", "line 2: item 'q1' has no competency: 'A' is a topic"),
        ("q1,A >  > B\n", "line 2: the path .* has a blank part"),
        (",A\n", "line 2: the item is blank"),
        ("q1,Sets, maps\n", "line 2: the cell 'maps' is beyond the last column"),
    ],
)
def test_a_fault_in_a_table_is_named_with_its_line(tmp_path, rows, message):
    with pytest.raises(KnowtreeError, match=message):
        table(tmp_path, "item,path\n" + rows)


def test_an_item_under_two_competencies_tests_both(tmp_path):
    course = table(tmp_path, "item,path\nq1,A\nq1,A\nq1,B\nq2,B\n")
    tested = course.nodes[course.items["q1"]].competencies
    assert tested == (course.branches["A"], course.branches["B"])


def test_spacing_in_a_path_is_ignored_and_a_difference_of_case_is_reported(tmp_path, caplog):
    course = table(tmp_path, "item,path\nq1,A > B c\nq2,A>B\u00a0 c\nq3,A > b c\n")
    assert list(course.branches) == ["(course)", "A", "A > B c", "A > b c"]
    assert "'A > B c' and 'A > b c' differ only in case" in caplog.text


def test_items_and_competencies_may_be_numbered_alike(tmp_path):
    course = table(tmp_path, "item,path\n1,2\n2,1\n")
    assert course.nodes[course.items["1"]].parent == course.branches["2"]


def test_names_are_plain_text_in_every_form(tmp_path):
    written = "competencies:\n" + "".join(f"- name: {n}\n  items:\n  - id: {n}\n" for n in NAMES)
    rows = "item,path\n" + "".join(f"{n},T > {n}\n" for n in NAMES)
    for course in (from_yaml(written).model.course, table(tmp_path, rows)):
        assert (
            list(course.items) == [n.name for n in course.nodes if n.kind == "competency"] == NAMES
        )
        diagnosis = knowtree.diagnose(
            knowtree.Model(course), log(*[(n, n, 1) for n in [*NAMES]], ("7", "NA", 0))
        )
        assert set(diagnosis["student"]) == {*NAMES, "7"}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n{text}...\n".replace("topics:", "Topics:").encode(),
        lambda text: json.dumps(yaml.load(text, yaml.BaseLoader), indent=2).encode(),
    ],
)
def test_yaml_reads_alike_however_it_is_saved(tmp_path, saved):
    (path := tmp_path / "other.YML").write_bytes(saved(EXAMPLE.read_text()))
    assert knowtree.load(path) == knowtree.load(EXAMPLE)


def test_a_table_may_hold_keys(tmp_path):
    course = table(
        tmp_path, "item;path;key;options;tolerance\nq1;A;b;a|b;\nq2;A;1,5;;0,1\nq3;A;;;\n"
    )
    choice, number, unkeyed = (course.nodes[n].elements for n in course.items.values())
    assert (choice[0].options, number[0].is_right(1.6), unkeyed) == (("a", "b"), True, ())


def test_the_limits_on_a_course(monkeypatch):
    deepest = " > ".join(f"level{n}" for n in range(limits.TREE_DEPTH))
    diagnosis = knowtree.diagnose(bank(1, [deepest]), log(("s", "level630", 1)))
    assert diagnosis["answers"].to_list() == [1] * 66
    with pytest.raises(LimitError, match="64 levels"):
        knowtree.load(bank(1, [f"{deepest} > more"]))
    with pytest.raises(LimitError, match="256 characters"):
        knowtree.load(bank(1, ["x" * 257]))
    monkeypatch.setattr(limits, "COURSE_NODES", 10)
    with pytest.raises(LimitError, match="10 nodes"):
        knowtree.load(bank(4))
