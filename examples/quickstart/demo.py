"""Computes a * x + y on the GPU, and compares it with plain Python."""

import sys
from array import array

import saxpy

COUNT = 1_000_003

x = array("f", (index % 1000 for index in range(COUNT)))
y = array("f", (index % 7 for index in range(COUNT)))
try:
    result = saxpy.saxpy(2.5, x, y)
except RuntimeError as error:
    sys.exit(f"saxpy is installed, but cannot run here: {error}")

wrong = sum(got != 2.5 * left + right for got, left, right in zip(result, x, y, strict=True))
print(f"{COUNT - wrong} of {COUNT} values are right")
sys.exit(bool(wrong))
