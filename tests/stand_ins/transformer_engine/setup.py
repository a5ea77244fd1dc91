"""A stand-in for TransformerEngine: CMake builds a core library on cuBLAS and cuDNN."""

import os
import subprocess
from pathlib import Path

from build_tools.utils import cuda_archs
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

assert os.getenv("NVTE_FRAMEWORK") == "pytorch", "would build for whatever imports"
assert os.getenv("NVTE_BUILD_WITH_NCCL_EP") == "0", "would start compiling NCCL here"


class CMakeBuild(build_ext):
    def run(self):
        import pybind11  # noqa: F401

        target = Path(self.build_lib, "transformer_engine").absolute()
        options = [f"-DCMAKE_CUDA_ARCHITECTURES={cuda_archs()}", f"-DCMAKE_INSTALL_PREFIX={target}"]
        for arguments in (
            ["-S", "transformer_engine/common", "-B", "build/cmake", "-GNinja", *options],
            ["--build", "build/cmake"],
            ["--install", "build/cmake"],
        ):
            subprocess.run(["cmake", *arguments], check=True)


setup(
    name="transformer_engine",
    version="2.1.0",
    packages=["transformer_engine", "transformer_engine.pytorch"],
    install_requires=["packaging"],
    ext_modules=[Extension("transformer_engine", [])],
    cmdclass={"build_ext": CMakeBuild},
)
