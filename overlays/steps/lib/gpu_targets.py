"""Which GPUs can run the code for a target such as `sm_90` (machine code) or `compute_90` (PTX)."""


def serves(present: str, wanted: str) -> bool:
    """Whether code built for `present` runs on the GPUs that `wanted` stands for."""
    kind, number, suffix = _parts(present)
    wanted_kind, wanted_number, _ = _parts(wanted)
    if kind != wanted_kind or number > wanted_number:
        return False
    if suffix == "a":
        return number == wanted_number
    # Machine code runs on later GPUs of its own generation; PTX on all later ones.
    return kind == "compute" or number // 10 == wanted_number // 10


def _parts(target: str) -> tuple[str, int, str]:
    kind, _, name = target.partition("_")
    digits = name.rstrip("af")
    return kind, int(digits), name.removeprefix(digits)
