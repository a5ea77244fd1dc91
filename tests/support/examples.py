"""What the checked-in examples have recorded."""

import tomllib

from support.projects import REPOSITORY


def recorded_digest(example):
    return tomllib.loads((REPOSITORY / "examples" / example / "nixgen.sum").read_text())["digest"]
