"""How every geometry kernel is compiled, and the arrays that they pass around.

Inside this package a cloud is stored as (3, n), one row per axis, so that loops over its points
vectorise.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.int32]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile without the GIL and cache on disk. Sums may be reordered; infinities still work."""
    options = {"reassoc", "contract", "nsz", "arcp"}
    compile_ = numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=options)
    return cast(Function, compile_(function))
