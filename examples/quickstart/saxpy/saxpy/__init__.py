from array import array
from collections.abc import Iterable

from saxpy import _kernel


def saxpy(a: float, x: Iterable[float], y: Iterable[float]) -> "array[float]":
    """a * x + y, computed on the GPU in single precision."""
    result = array("f", y)
    _kernel.saxpy(a, array("f", x), result)
    return result
