import subprocess
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithNvcc(build_ext):
    def build_extension(self, extension: Extension) -> None:
        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        # No arch is named here: the nvcc of a nixgen build adds the manifest's.
        flags = ["-shared", "-O3", "-Xcompiler=-fPIC", f"-I{sysconfig.get_path('include')}"]
        subprocess.run(["nvcc", *flags, *extension.sources, "-o", target], check=True)


setup(
    ext_modules=[Extension("saxpy._kernel", ["kernel.cu"])],
    cmdclass={"build_ext": BuildWithNvcc},
)
