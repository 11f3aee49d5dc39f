"""The type of every numpy array. It is apart from `compiled`, so that using it loads no numba."""

from typing import Any

import numpy.typing as npt

Array = npt.NDArray[Any]
