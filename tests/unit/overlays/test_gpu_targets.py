"""Which compiled GPU code can run on which arch."""

import pytest

from nixgen.overlays.steps.lib.gpu_targets import serves


@pytest.mark.parametrize(
    ("present", "wanted", "enough"),
    [
        ("sm_80", "sm_86", True),
        ("sm_86", "sm_80", False),
        ("sm_80", "sm_90", False),
        ("compute_80", "sm_90", False),
        ("compute_80", "compute_90", True),
        ("sm_90a", "sm_90", True),
        ("sm_90", "sm_90a", True),
        ("sm_100a", "sm_103", False),
    ],
)
def test_which_device_code_serves_an_arch(present, wanted, enough):
    assert serves(present, wanted) is enough
