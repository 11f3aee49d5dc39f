"""Lets one kernel call work on many students' own states.

Without reference counts, numba cannot take a list of states. So Python passes each state's
*addresses*, as `layout.addresses_of` gives them, and must keep the state alive during the call.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from knowtree.network.kernels.layout import ENTRIES, MASK, ROUNDS, ROWS, TRIES, State
from knowtree.numerics.arrays import Array
from knowtree.numerics.compiled import inner


def _relocation(typing_context: Any, like: Any, address: Any, length: Any) -> Any:
    """The signature and code of an array that has another's type and later dimensions.

    `numba.carray` would do, but it needs reference counts to return its array.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(like)(context, builder, arguments[0])
        array.data = builder.inttoptr(arguments[1], array.data.type)
        array.shape = builder.insert_value(array.shape, arguments[2], 0)
        row_bytes = builder.extract_value(array.strides, 0)
        array.nitems = builder.sdiv(builder.mul(arguments[2], row_bytes), array.itemsize)
        return array._getvalue()

    return like(like, address, length), generate


def _copying(typing_context: Any, target: Any, source: Any, count: Any) -> Any:
    """The signature and code of `target[:count] = source[:count]`, which numba makes slow."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        into, array = (context.make_array(source)(context, builder, a) for a in arguments[:2])
        row_bytes = builder.extract_value(array.strides, 0)
        cgutils.raw_memcpy(builder, into.data, array.data, arguments[2], row_bytes)

    return types.void(source, source, types.intp), generate


_relocated: Any = intrinsic(_relocation)
_copy_first: Any = intrinsic(_copying)


@inner
def state_at(addresses: Array, scratch: State) -> State:
    """The state at these addresses. It shares the arrays of `scratch` that only one call uses.

    No array of `scratch` may be empty where the student's is not, since numpy gives it no strides.
    """
    return State(
        _relocated(scratch.student, addresses[0, 0], addresses[0, 1]),
        _relocated(scratch.rows, addresses[1, 0], addresses[1, 1]),
        _relocated(scratch.vectors, addresses[2, 0], addresses[2, 1]),
        _relocated(scratch.entries, addresses[3, 0], addresses[3, 1]),
        _relocated(scratch.tries, addresses[4, 0], addresses[4, 1]),
        _relocated(scratch.rounds, addresses[5, 0], addresses[5, 1]),
        _relocated(scratch.table, addresses[6, 0], addresses[6, 1]),
        _relocated(scratch.used, addresses[7, 0], addresses[7, 1]),
        _relocated(scratch.tallies, addresses[8, 0], addresses[8, 1]),
        _relocated(scratch.messages, addresses[9, 0], addresses[9, 1]),
        scratch.path,
        scratch.terms,
        scratch.traits,
        scratch.joint,
    )


@inner
def copy_state(target: State, source: State) -> None:
    """For a source that is not sealed. The target must have at least as much room."""
    used = source.used
    _copy_first(target.used, used, len(used))
    _copy_first(target.student, source.student, 1)
    _copy_first(target.rows, source.rows, used[ROWS])
    _copy_first(target.vectors, source.vectors, used[ROWS])
    _copy_first(target.entries, source.entries, used[ENTRIES])
    _copy_first(target.tries, source.tries, used[TRIES])
    _copy_first(target.rounds, source.rounds, used[ROUNDS])
    _copy_first(target.table, source.table, used[MASK] + 1)
    _copy_first(target.messages, source.messages, min(used[TRIES], len(source.messages)))
