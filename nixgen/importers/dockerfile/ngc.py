"""The monthly releases of NVIDIA's framework images on NGC."""

from typing import NamedTuple


class Release(NamedTuple):
    cuda: str
    python: str
    torch: str
    """The release that followed the snapshot in the PyTorch image."""


_MONTHS = {
    "20.12": Release("11.1", "3.8", "1.8"),
    "22.11": Release("11.8", "3.8", "1.13"),
    "22.12": Release("11.8", "3.8", "2.0"),
    "23.04": Release("12.1", "3.8", "2.1"),
    "23.07": Release("12.1", "3.10", "2.1"),
    "23.08 23.09 23.10": Release("12.2", "3.10", "2.1"),
    "23.11 23.12 24.01": Release("12.3", "3.10", "2.2"),
    "24.02": Release("12.3", "3.10", "2.3"),
    "24.03 24.04": Release("12.4", "3.10", "2.3"),
    "24.05": Release("12.4", "3.10", "2.4"),
    "24.06 24.07": Release("12.5", "3.10", "2.4"),
    "24.08 24.09 24.10": Release("12.6", "3.10", "2.5"),
    "24.11 24.12": Release("12.6", "3.12", "2.6"),
    "25.01": Release("12.8", "3.12", "2.6"),
    "25.02 25.03": Release("12.8", "3.12", "2.7"),
    "25.04": Release("12.9", "3.12", "2.7"),
    "25.05 25.06": Release("12.9", "3.12", "2.8"),
    "25.09 25.10": Release("13.0", "3.12", "2.9"),
    "25.11": Release("13.0", "3.12", "2.10"),
    "25.12": Release("13.1", "3.12", "2.10"),
}
RELEASES = {month: release for months, release in _MONTHS.items() for month in months.split()}

# NVIDIA published the TensorFlow 1 of these as wheels too.
TENSORFLOW_1 = ("22.11", "22.12")
INDEX = "https://pypi.nvidia.com"
