import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowtree.errors import NotFoundError
from knowtree.storage.numbering import Numbering, Restore


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=4))
def test_a_position_is_refused_exactly_if_a_restore_has_lost_it(lives):
    """In each life the log grows, is backed up, grows further, and is restored."""
    numbering, end, lost = Numbering(), 0, []
    for life, (saved, unsaved) in enumerate(lives, 1):
        end += saved
        lost += [numbering.shown(end + 1 + n) for n in range(unsaved)]
        numbering.add(Restore(end, 1000 * life))
    shown = [numbering.shown(position) for position in range(end + 9)]
    assert shown == sorted(shown) and list(map(numbering.logged, shown)) == list(range(end + 9))
    for position in lost:
        with pytest.raises(NotFoundError):
            numbering.logged(position)
