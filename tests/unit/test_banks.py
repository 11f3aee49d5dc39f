import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowtree import limits
from knowtree.course.details import question_of
from knowtree.course.elements import mark
from knowtree.errors import KnowtreeError, LimitError
from knowtree.formats.files.course_writer import dump_yaml
from knowtree.formats.files.courses import import_course, read_model
from tests.bank_builders import (
    as_qti_3,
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

NAMES = (
    st.text("aB7 /<&>=#~'é数:-", min_size=1, max_size=6).map(str.split).map(" ".join).filter(bool)
)
CHOICE = qti_item("q", "<p>Pick</p>" + interaction("choice", "R", "BAC"), declared("R", "A"))
CLOZE = "{1:MC:no#hm~=a\\}b#good} {:NM:=2,5:0.1~%50%3} {2:SA:%100%it&#39;s~=It is} {1:MR:=x~y~=z}"
MOODLE = quiz(
    category("$course$/top/Maths/In//Out"),
    question("multichoice", "one", "<p>Pick &amp; go</p>", [("x", 0), ("y", 100), ("z", 50)]),
    question(
        "multichoice",
        "many",
        answers=[("x", 50), ("y", -100), ("z", 50)],
        more="<single>false</single>",
    ),
    "<!-- question: 77 -->",
    question(
        "truefalse", "tf", answers=[("true", 0), ("false", 100)], more="<idnumber>T1</idnumber>"
    ),
    category("$course$/top/Maths"),
    question("numerical", "number", answers=[("10", 100, "<tolerance>0.5</tolerance>"), ("*", 0)]),
    question("shortanswer", "text", answers=[("Rome", 100), ("Roma", 100), ("Italy", 20)]),
    question("cloze", "cloze", CLOZE),
    question(
        "matching",
        "match",
        more="".join(
            f"<subquestion><text>{q}</text><answer><text>{a}</text></answer></subquestion>"
            for q, a in (("cat", "mew"), ("dog", "woof"), ("", "moo"))
        ),
    ),
    question(
        "gapselect",
        "gaps",
        "[[2]] and [[3]]",
        more="".join(
            f"<selectoption><text>{text}</text><group>{group}</group></selectoption>"
            for text, group in ("a1", "b1", "c2", "d2")
        ),
    ),
    question("calculated", "sums"),
    question("shortanswer", "wild", answers=[("R*", 100)]),
    question("description", "preface"),
)
TYPED = interaction("textEntry", "T")
WITHIN = (
    '<equal toleranceMode="relative" tolerance="10"><variable identifier="T"/><correct/></equal>'
)
ENTRY = '<mapEntry mapKey="{}" mappedValue="{}"/>'.format
MAPPING = f"<mapping>{ENTRY('UK', 1)}{ENTRY('GB', 0.5)}</mapping>"
PART = '<simpleAssociableChoice identifier="{}"/>'.format
PAIRS = "".join(f"<simpleMatchSet>{PART(a)}{PART(b)}</simpleMatchSet>" for a, b in ("ab", "XY"))
QTI = {
    "choice": (CHOICE, "A", "B"),
    "several": (
        qti_item("q", interaction("choice", "R", "ABC"), declared("R", "AC", "multiple")),
        ["C", "A"],
        ["A"],
    ),
    "order": (
        qti_item("q", interaction("order", "R", "AB"), declared("R", "BA", "ordered")),
        {"1": "B", "2": "A"},
        {"1": "A", "2": "B"},
    ),
    "text": (
        qti_item("q", TYPED, declared("T", ["Britain"], base="string", more=MAPPING)),
        "UK",
        "GB",
    ),
    "number": (
        qti_item("q", TYPED, declared("T", ["50"], base="float"), processing=WITHIN),
        "54.9",
        "55.1",
    ),
    "match": (
        qti_item(
            "q",
            f'<matchInteraction responseIdentifier="R">{PAIRS}</matchInteraction>',
            declared("R", ["a Y", "b X"], "multiple"),
        ),
        {"a": "Y", "b": "X"},
        {"a": "X", "b": "Y"},
    ),
    "parts": (
        qti_item(
            "q",
            TYPED + interaction("inlineChoice", "R", "AB", "inlineChoice"),
            declared("T", ["7"], base="integer"),
            declared("R", "B"),
        ),
        {"T": "7", "R": "B"},
        {"T": "8", "R": "A"},
    ),
}


def share(course, item, response):
    elements = course.nodes[course.items[item]].elements
    return mark(elements, response).bit_count() / len(elements)


def places(course):
    return {item: course.paths[course.nodes[n].parent] for item, n in course.items.items()}


@pytest.mark.parametrize(
    ("item", "right", "wrong"),
    [
        ("one", "B", "C"),
        ("many", ["A", "C"], ["A"]),
        ("T1", "false", "true"),
        ("number", 10.5, 10.6),
        ("text", "roma", "Italy"),
        (
            "cloze",
            {"1": "a}b", "2": 2.6, "3": "it's", "4": ["x", "z"]},
            {"1": "no", "2": 3, "4": "x"},
        ),
        ("match", {"1": "mew", "2": "woof"}, {"1": "moo", "2": "mew"}),
        ("gaps", {"1": "b", "2": "c"}, {"1": "a", "2": "d"}),
    ],
)
def test_a_moodle_question_marks_as_its_fractions_say(item, right, wrong):
    course = read_model(MOODLE).model.course
    assert (share(course, item, right), share(course, item, wrong)) == (1, 0)


def test_moodle_categories_are_topics_and_nothing_is_dropped_silently():
    model, _, notes, *_ = read_model(MOODLE)
    found, asked = places(model.course), question_of(model.course, "one")
    assert (found["one"], found["sums"]) == ("Maths > In/Out", "Maths > Maths (general)")
    assert (asked.stem, asked.options, asked.key) == ("Pick & go", ("x", "y", "z"), "B")
    assert model.course.items.keys() - model.course.keys.keys() == {"sums", "wild"}
    for said in ("(calculated): 'sums'", "matters): 'wild'", "(description): 'preface'"):
        assert sum(said in note for note in notes) == 1
    assert "77" in import_course([MOODLE], "c", numbers=True)[0].items


@pytest.mark.parametrize("spelled", [str, as_qti_3])
@pytest.mark.parametrize("kind", QTI)
def test_a_qti_item_marks_by_its_correct_response(kind, spelled):
    xml, right, wrong = QTI[kind]
    model, _, notes, *_ = read_model(package({"items/a b.xml": spelled(xml)}, folder="export/"))
    assert (share(model.course, "q", right), share(model.course, "q", wrong), notes) == (1, 0, [])


def test_qti_sections_are_topics_and_other_interactions_are_listed():
    essay = qti_item("essay", interaction("extendedText", "R"), declared("R", []))
    own_rule = qti_item(
        "ruled",
        TYPED,
        declared("T", ["5"], base="float"),
        processing=WITHIN.replace("equal", "gte"),
    )
    test = """<assessmentTest><testPart><assessmentSection title="Maths">
    <assessmentSection title="Sums"><assessmentItemRef href="./q.xml" category="x-zoom carry"/>
    </assessmentSection></assessmentSection>
    </testPart></assessmentTest>"""
    model, _, notes, *_ = read_model(
        package({"q.xml": CHOICE, "e.xml": essay, "r.xml": own_rule}, test)
    )
    assert places(model.course) == {
        "q": "Maths > Sums > carry",
        "essay": "General",
        "ruled": "General",
    }
    assert "(extendedtext interaction): 'essay'" in notes[0] and "'ruled'" in notes[1]
    asked = question_of(model.course, "q")
    assert (asked.stem, asked.options[0], asked.key) == ("Pick", "text A", "A")


def test_items_go_under_the_framework_by_guid_tag_or_path():
    case = framework(("M", None, 1), ("M.2", "M", 1), ("M.1", "M", 2), ("M.1", None, 3))
    tagged = quiz(
        question("essay", "t", more="<tags><tag><text>m.1</text></tag></tags>"),
        question("essay", "lost"),
    )
    aligned = package(
        {"q.xml": CHOICE}, metadata="<labelledGUID><GUID>GUID-M.2</GUID></labelledGUID>"
    )
    course, notes = import_course([case, tagged, aligned, source("t.csv", "item,path\nrow,M")], "c")
    parents = {item: course.nodes[course.nodes[n].parent].id for item, n in course.items.items()}
    assert parents == {"t": "M.1", "lost": "General", "q": "M.2", "row": "M > Can do M (general)"}
    assert list(course.branches)[1:4] == ["M", "M.2", "M.1"]
    assert "several parents" in notes[0] and "their own topics: 'lost'" in notes[-1]


BOMB = '<!DOCTYPE quiz [<!ENTITY a "aaaaaaaaaa"><!ENTITY b "&a;&a;&a;&a;">]><quiz>&b;</quiz>'


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (source("a.xml", BOMB), "declares an entity"),
        (
            source("a.xml", '<!DOCTYPE q [<!ENTITY f SYSTEM "secret.txt">]><quiz>&f;</quiz>'),
            "declares an entity",
        ),
        (package({"q.xml": BOMB}), "declares an entity"),
        (source("a.xml", "<quiz>" + "<a>" * 100_000), "nested over"),
        (source("a.xml", '<?xml version="1.0" encoding="nonsense"?><quiz/>'), "well-formed"),
        (source("a.xml", "<questestinterop/>"), "no questions"),
        (quiz(question("description", "preface")), "no questions"),
        (package({"../../secret.xml": None}), "lacks '../../secret.xml'"),
        (package({"q.xml": CHOICE}, method=zipfile.ZIP_BZIP2), "deflate"),
        (source("a.zip", "no zip"), "not a zip"),
        (framework(("A", None, 1)), "knowtree import"),
    ],
)
def test_a_file_that_cannot_be_used_says_why(file, cause):
    with pytest.raises(KnowtreeError, match=cause):
        read_model(file)


def test_an_archive_writes_nothing_and_is_not_unpacked_past_the_limit(tmp_path, monkeypatch):
    (inner := tmp_path / "a" / "b").mkdir(parents=True)
    monkeypatch.chdir(inner)
    assert list(read_model(package({"../q.xml": CHOICE})).model.course.items) == ["q"]
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    monkeypatch.setattr(limits, "MODEL_BYTES", 50_000)
    with pytest.raises(LimitError, match="unpacks to over"):
        read_model(package({f"{n}.xml": CHOICE + " " * 20_000 for n in range(3)}))


def test_a_cycle_in_a_framework_is_named():
    with pytest.raises(KnowtreeError, match="cycle: 'A' is under 'B'"):
        import_course([framework(("A", "B", 1), ("B", "A", 1))], "c")


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.lists(NAMES, max_size=3), NAMES, st.integers(0, 2)), min_size=1, max_size=6
    )
)
def test_any_bank_keeps_every_question_and_key_through_its_yaml(drawn):
    parts = []
    for path, name, key in drawn:
        answers = [(f"option {n}", 100 * (n == key)) for n in range(3)]
        parts += [
            category("/".join(["$course$", *(f" {own} ".replace("/", "//") for own in path)]))
        ]
        parts += [question("multichoice", name, name, answers)]
    course, _ = import_course([quiz(*parts)], "c")
    back = read_model(source("c.yaml", dump_yaml(course))).model.course
    assert (places(back), back.keys, back.details) == (places(course), course.keys, course.details)
    for item, (path, name, key) in zip(course.items, drawn, strict=True):
        assert item.startswith(name) and share(back, item, "ABC"[key]) == 1
        assert places(back)[item].startswith(" > ".join(path))


@settings(max_examples=40)
@given(st.lists(st.integers(0, 50), min_size=1, max_size=12), st.randoms())
def test_any_framework_is_its_tree_whatever_the_order_of_its_parts(draws, random):
    parents = {
        f"N{n}": f"N{own % (n + 1) - 1}" if own % (n + 1) else None for n, own in enumerate(draws)
    }
    nodes = [(code, parent, -n) for n, (code, parent) in enumerate(parents.items())]
    course, _ = import_course([framework(*random.sample(nodes, len(nodes)))], "c")
    assert course == import_course([framework(*nodes)], "c")[0]
    assert {
        n.id: course.nodes[n.parent].id if n.parent else None for n in course.nodes[1:]
    } == parents


@settings(max_examples=400)
@given(st.data())
def test_a_file_with_a_piece_cut_out_is_read_or_refused(data):
    whole = [MOODLE, framework(("A", None, 1), ("B", "A", 1)), package({"q.xml": CHOICE})]
    file = data.draw(st.sampled_from([*whole, *(source("q.xml", own[0]) for own in QTI.values())]))
    content = file.content
    at = data.draw(st.integers(0, len(content)))
    cut = (
        content[:at]
        + data.draw(st.sampled_from([b"", b"0", b" "]))
        + content[at + data.draw(st.integers(1, 12)) :]
    )
    with suppress(KnowtreeError):
        course, _ = import_course([source(file.path.name, cut)], "c")
        assert (
            not course.items
            or read_model(source("c.yaml", dump_yaml(course))).model.course.keys == course.keys
        )
