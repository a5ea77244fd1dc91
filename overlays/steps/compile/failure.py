"""How a failed compile ends its log.

It states only facts, as any change here recompiles everything. host/diagnosis.py explains them.
"""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from ..lib.step import BuildError

FACT_PREFIX = "nixgen: "
LAST_LINE = "error: {name} did not build. `nixgen log {name}` explains why."


@contextmanager
def reporting_failure(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, BuildError):
            traceback.print_exc()
        sys.exit(f"{FACT_PREFIX}{error}\n{LAST_LINE.format(name=name)}")
