"""What works with what: tables for CUDA, GCC, GPU archs and torch, and the rules over them."""

from attrs import frozen


@frozen
class Conflict:
    cause: str
    way_out: str
