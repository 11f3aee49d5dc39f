"""The type of every numpy array. It is apart from `compiled`, so that using it loads no numba."""

from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


def with_nones(values: Array) -> list[Any]:
    """As `tolist`, with None for NaN."""
    plain = values.astype(object)
    plain[np.isnan(values)] = None
    found: list[Any] = plain.tolist()
    return found
