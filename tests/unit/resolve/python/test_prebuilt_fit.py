"""What the label in a wheel's name says, and files that only look like compiled ones."""

import io
import struct

import pytest

from nixgen.overlays.steps.check.fatbins import ELF_64_LITTLE_ENDIAN, targets_of
from nixgen.resolve.python.prebuilt.fit import BuiltFor
from nixgen.stack.cuda import Release
from nixgen.stack.torch import Torch


@pytest.mark.parametrize(
    ("label", "torch", "fits"),
    [
        ("cu12torch2.10cxx11abitrue", Torch("2.10.0", Release(12, 8)), True),
        ("cu12torch2.1cxx11abitrue", Torch("2.10.0", Release(12, 8)), False),
        ("cu13torch26.02cxx11abitrue", Torch("2.11.0", Release(13, 0)), False),
        ("pt210cu126", Torch("2.10.0", Release(12, 8)), True),
        ("cu.12.8.torch.2.9", Torch("2.10.0", Release(12, 8)), False),
        ("pt210cpu", Torch("2.10.0+cpu", None), True),
        ("pt210cu126", Torch("2.10.0+cpu", None), False),
        ("cxx11abitrue", Torch("2.6.0", Release(12, 4)), False),
        ("cxx11abitrue", Torch("2.6.0+cu126", Release(12, 6)), True),
        ("cxx11abitrue", Torch("2.5.1", Release(12, 6), is_from_conda=True), True),
    ],
)
def test_a_label_fits_only_its_own_torch(label, torch, fits):
    assert any(BuiltFor.from_label(label).misfits(torch)) != fits


@pytest.mark.parametrize("table", [0, 64, 2**63, 2**64 - 1])
def test_a_damaged_file_has_no_targets(table):
    header = ELF_64_LITTLE_ENDIAN.ljust(40, b"\0") + struct.pack("<Q10xHHH", table, 64, 2, 1)
    assert targets_of(io.BytesIO(header + b"\xff" * 128)) == set()
