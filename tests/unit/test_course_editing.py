import pytest

import knowtree
from knowtree.course import editing
from knowtree.errors import KnowtreeError
from tests.builders import EXAMPLE

COURSE = knowtree.load(EXAMPLE).course
CALCULUS, QUADRATURE = map(COURSE.find, ("Calculus", "Calculus > Quadrature"))


def test_a_renamed_node_keeps_its_id_and_its_old_name_can_be_used_again():
    renamed = editing.changed(COURSE, CALCULUS, " Analysis ", 0)
    assert renamed.paths[renamed.branches["Calculus > Quadrature"]] == "Analysis > Quadrature"
    again = editing.added(renamed, 0, "topic", "Calculus")
    assert again.branches.keys() - COURSE.branches.keys() == {"Calculus (2)"}
    assert len(editing.removed(COURSE, QUADRATURE).items) == len(COURSE.items) - 12


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: editing.changed(COURSE, CALCULUS, "Calculus", QUADRATURE), "beneath itself"),
        (lambda: editing.changed(COURSE, CALCULUS, "Linear systems", 0), "already has"),
        (lambda: editing.added(COURSE, 0, "topic", " "), "needs a name"),
        (lambda: editing.added(COURSE, 0, "item", "new"), "refused: item 'new' has no competency"),
        (lambda: editing.added(COURSE, 2, "item", "rk-1"), "already has an item"),
        (lambda: editing.removed(COURSE, 0), "no items"),
    ],
)
def test_an_edit_that_would_break_the_tree_is_refused(edit, message):
    with pytest.raises(KnowtreeError, match=message):
        edit()
