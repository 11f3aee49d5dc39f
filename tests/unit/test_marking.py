import pytest

from knowtree.course.elements import Element, key_digest, mark
from knowtree.errors import KnowtreeError

CHOICE = Element(type="choice", key=["b"], options=["a", "b", "c"])
SET = Element(type="choices", key=["a", "c"], options=["a", "b", "c"])
NUMBER = Element(type="number", key=["1.1"], tolerance="0.1")
TEXT = Element(type="text", key=["Secant method", "secant"])


@pytest.mark.parametrize(
    ("element", "right", "wrong"),
    [
        (CHOICE, ["b", " b ", ["b"]], ["a", "", None, ["a", "b"]]),
        (SET, [["c", "a"], "a, c", "c;a", ["a", "c", "a"]], [["a"], "a", ["a", "b", "c"], []]),
        (NUMBER, [1.2, 1, "1,0", "1.15", "12e-1"], [1.21, "NaN", "one", "", "1e999", [1, 1.1]]),
        (Element(type="number", key=["1250"]), ["1,250", "1,250.0"], ["1.250", "12,50"]),
        (Element(type="choice", key=["b"]), ["B"], ["a"]),
        (TEXT, ["secant  METHOD", "Secant"], ["secants", ""]),
        (Element(type="choice", key=["2"]), [2, 2.0, "2"], ["02", 3]),
    ],
)
def test_each_kind_of_element_is_marked(element, right, wrong):
    assert [element.is_right(value) for value in right + wrong] == [True] * len(right) + [
        False
    ] * len(wrong)


def test_a_value_outside_the_options_is_refused_not_marked_wrong():
    with pytest.raises(KnowtreeError, match="'B' is not one of the options"):
        CHOICE.is_right("B")


def test_a_missing_element_is_wrong_and_an_unknown_one_is_refused():
    elements = [CHOICE.model_copy(update={"id": "x"}), NUMBER.model_copy(update={"id": "y"})]
    assert mark(elements, {"y": 1.1}) == 0b10
    with pytest.raises(KnowtreeError, match="unknown element 'z'"):
        mark(elements, {"z": 1})
    with pytest.raises(KnowtreeError, match="must name elements"):
        mark(elements, "b")


def test_only_a_change_in_marking_is_a_change_of_key():
    assert key_digest([NUMBER]) == key_digest(
        [Element(type="number", key=["1.10"], tolerance="0.10")]
    )
    assert key_digest([CHOICE]) == key_digest([Element(type="choice", key=["b"])])
    assert key_digest([NUMBER]) != key_digest([Element(type="number", key=["1.1"])])
