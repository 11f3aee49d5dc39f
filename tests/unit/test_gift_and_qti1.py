"""Question banks in GIFT and in QTI 1.2."""

import io
import zipfile
from decimal import Decimal

import pytest

from knowtree.errors import RowsError
from knowtree.formats.files.courses import read_model
from tests.bank_builders import source

GIFT = r"""// A comment
$CATEGORY: $course$/top/Maths/Sets

// question: 12  name: one
// [id:set-1]
::one::[html]<p>Is \{1\} a set\: yes?</p>{
    =Yes#Well done
    ~%50%Perhaps
    ~a \= b
    ####It is.
}

::several:: Primes? {~%50%2 ~%50%3 ~%-100%4}

::truth:: 1 > 2 {FALSE#no#yes}

The capital is {=Paris =%50%Lyon =paree} of course.

$CATEGORY: Maths/Number
::range:: Pi? {#3.1..3.2}

::margin:: Year? {# =1822:1 =%50%1822:5#close}

::pairs:: Match {=cat -> meow =dog -> woof = -> moo}

::essay:: Why? {}

::preface:: Read this first.
"""


def keys(course):
    return {
        item: [(e.type, *e.key) for e in course.nodes[n].elements]
        for item, n in course.items.items()
    }


@pytest.mark.parametrize("name", ["bank.gift", "questions.txt"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_gift_gives_categories_texts_and_keys(name, ending):
    imported = read_model(source(name, "\ufeff" + GIFT.replace("\n", ending)))
    course = imported.model.course
    assert keys(course) == {
        "set-1": [("choice", "A")],
        "several": [("choices", "A", "B")],
        "truth": [("choice", "false")],
        "The capital is ___ of course.": [("text", "Paris", "paree")],
        "range": [("number", "3.15")],
        "margin": [("number", "1822")],
        "pairs": [("choice", "meow"), ("choice", "woof")],
        "essay": [],
    }
    assert course.paths[1:] == ["Maths", "Maths > Sets", "Maths > Number"]
    assert course.details["set-1"]["option_c"] == "a = b"
    assert course.details["set-1"]["stem"].endswith("a set: yes?")
    assert course.nodes[course.items["range"]].elements[0].tolerance == Decimal("0.05")
    assert any("'preface'" in note for note in imported.notes)


def test_gift_names_each_question_that_it_cannot_read():
    with pytest.raises(RowsError) as refusal:
        read_model(source("a.gift", "a {T\n\nb {T}\n\nc {T}\nd {F}"))
    assert [line for line, _ in refusal.value.problems] == [1, 5]


def test_a_table_that_is_saved_as_txt_is_still_a_table():
    assert list(read_model(source("c.txt", "item\tpath\nq1\tA")).model.course.items) == ["q1"]


def material(text):
    return f"<material><mattext texttype='text/html'>&lt;p&gt;{text}&lt;/p&gt;</mattext></material>"


def options(id_, *texts, cardinality="Single"):
    labels = "".join(f"<response_label ident='{t}!'>{material(t)}</response_label>" for t in texts)
    choices = f"<render_choice>{labels}</render_choice>"
    return f"<response_lid ident='{id_}' rcardinality='{cardinality}'>{choices}</response_lid>"


def compared(value, tag="varequal", id_="r"):
    return f"<{tag} respident='{id_}'>{value}</{tag}>"


def rule(tests, points=100):
    award = f"<setvar action='Set'>{points}</setvar>" if points else ""
    return f"<respcondition><conditionvar>{tests}</conditionvar>{award}</respcondition>"


def item(id_, kind, responses="", *rules, copy_of=""):
    fields = {"question_type": f"{kind}_question", "assessment_question_identifierref": copy_of}
    metadata = "".join(
        f"<qtimetadatafield><fieldlabel>{k}</fieldlabel><fieldentry>{v}</fieldentry></qtimetadatafield>"
        for k, v in fields.items()
    )
    return (
        f"<item ident='{id_}' title='Question'><itemmetadata><qtimetadata>{metadata}</qtimetadata>"
        f"</itemmetadata><presentation>{material(f'About {id_}')}{responses}</presentation>"
        f"<resprocessing>{''.join(rules)}</resprocessing></item>"
    )


TYPED = "<response_str ident='r'><render_fib/></response_str>"
ITEMS = [
    item(
        "one",
        "multiple_choice",
        options("r", "x", "y"),
        rule(compared("x!"), 0),
        rule(compared("y!")),
        copy_of="b1",
    ),
    item("truth", "true_false", options("r", "True", "False"), rule(compared("False!"))),
    item(
        "several",
        "multiple_answers",
        options("r", "x", "y", "z", cardinality="Multiple"),
        rule(f"<and>{compared('x!')}<not>{compared('y!')}</not>{compared('z!')}</and>"),
    ),
    item("short", "short_answer", TYPED, rule(compared("red") + compared("rouge"))),
    item("range", "numerical", TYPED, rule(compared(1, "vargte") + compared(2, "varlte"))),
    item("blanks", "fill_in_multiple_blanks", options("r", "a", "b") + options("s", "c")),
    item(
        "pairs",
        "matching",
        options("r", "x", "y") + options("s", "x", "y"),
        rule(compared("y!"), 50),
        rule(compared("x!", id_="s"), 50),
    ),
    item("essay", "essay", TYPED),
    item("order", "", TYPED.replace("'r'", "'r' rcardinality='Ordered'"), rule(compared("a"))),
    item("preface", "text_only"),
]
KEYS = {
    "one": [("choice", "B")],
    "truth": [("choice", "false")],
    "several": [("choices", "A", "C")],
    "short": [("text", "red", "rouge")],
    "range": [("number", "1.5")],
    "blanks": [("text", "a", "b"), ("text", "c")],
    "pairs": [("choice", "y"), ("choice", "x")],
    "essay": [],
    "order": [],
}


def assessment(items):
    section = f"<section ident='root'>{''.join(items)}</section>"
    quiz = f"<assessment ident='a' title='Quiz'>{section}</assessment>"
    return f"<questestinterop>{quiz}</questestinterop>"


def test_qti_1_gives_the_keys_that_its_rules_amount_to():
    course = read_model(source("quiz.xml", assessment(ITEMS))).model.course
    assert keys(course) == KEYS
    assert course.details["one"] == {"stem": "About one", "option_a": "x", "option_b": "y"}
    assert (course.paths[1], course.nodes[course.items["one"]].name) == ("Quiz", "About one")


def test_a_canvas_package_gives_each_question_once():
    banked = item("b1", "essay", TYPED) + item("b2", "essay", TYPED)
    files = {
        "imsmanifest.xml": "<manifest><resources><resource type='imsqti_xmlv1p2'>"
        "<file href='a/quiz.xml'/></resource></resources></manifest>",
        "a/quiz.xml": assessment(ITEMS[:2]),
        "non_cc_assessments/a.xml.qti": assessment(ITEMS),
        "non_cc_assessments/0.xml.qti": f"<questestinterop><objectbank>{banked}</objectbank>"
        "</questestinterop>",
    }
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    assert keys(read_model(source("export.zip", out.getvalue())).model.course) == KEYS | {"b2": []}
