"""A stand-in for bitsandbytes: the wheel holds whatever library was built before, or none."""

from setuptools import setup

setup(
    name="bitsandbytes",
    version="0.45.0",
    packages=["bitsandbytes"],
    package_data={"": ["*.so"]},
    install_requires=["torch"],
)
