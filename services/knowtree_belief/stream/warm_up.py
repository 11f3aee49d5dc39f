"""Compiles, or loads from the cache, the kernels that the stream uses."""

from knowtree.backends.interfaces import Change, Pointer
from knowtree.evidence.warm_up import smallest_model
from knowtree_belief.stream.active import Active
from knowtree_belief.stream.judging import Judge


def compile_stream() -> None:
    judge = Judge(smallest_model(), Change(0, Pointer("c", 0, "", 0, "", pinned=False)))
    list(judge.report([Active("c", "s", b"", b"")], [True], [[]]))
