"""One line of `nixgen doctor`."""

from typing import Literal

from attrs import frozen


@frozen
class Finding:
    status: Literal["ok", "note", "FAIL"]
    """A "note" is a shortcoming that does not stop a build."""
    subject: str
    found: str
    way_out: str = ""
