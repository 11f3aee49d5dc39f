import pytest

from knowtree_console.pasting import stem_and_options


@pytest.mark.parametrize(
    ("text", "stem", "options"),
    [
        ("Which?\nA)one\nB)two", "Which?", ("one", "two")),
        ("Which?\n\n(a) one\n(b) two\nand more", "Which?", ("one", "two and more")),
        (
            "Which?\nI. x\nII. y\nA. I\nB. II\nC. I and II",
            "Which?\nI. x\nII. y",
            ("I", "II", "I and II"),
        ),
        ("Given:\na) x\nb) y\nWhich?\nA. a\nB. b", "Given:\na) x\nb) y\nWhich?", ("a", "b")),
        ("Who said so?\nA. Lincoln did not.", "Who said so?\nA. Lincoln did not.", ()),
        ("哪个？\nA．甲\nB、乙", "哪个？", ("甲", "乙")),
    ],
)
def test_the_options_are_the_last_run_of_letters_from_a(text, stem, options):
    assert stem_and_options(text) == (stem, options)
