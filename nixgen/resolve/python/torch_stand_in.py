"""A stand-in for torch, put in place of it while a setup.py is asked for its requirements.

It spares a lock torch's gigabytes of downloads. Nothing is ever compiled against it. It runs under
the image's Python, so it uses no newer syntax than Python 3.6 has.
"""

import importlib.abc
import importlib.machinery
import os
import sys
import types
from typing import Any
from unittest.mock import MagicMock

from setuptools import Extension
from setuptools.command.build_ext import build_ext

__version__ = os.environ["NIXGEN_TORCH_VERSION"]


class _BuildExtension(build_ext):
    @classmethod
    def with_options(cls, **_options: object) -> type:
        return cls


def _extension(name: str, sources: Any, *_arguments: object, **options: object) -> Extension:
    extension = Extension(name, [str(source) for source in sources])
    # Set directly, as the constructor refuses torch's own options and its dict of flags.
    vars(extension)["extra_compile_args"] = options.get("extra_compile_args", [])
    return extension


_KNOWN: "dict[str, dict[str, object]]" = {
    "torch._C": {"_GLIBCXX_USE_CXX11_ABI": True},
    "torch.backends.mps": {"is_available": lambda: False},
    "torch.cuda": {"is_available": lambda: False, "device_count": lambda: 0},
    "torch.version": {"cuda": os.environ.get("NIXGEN_TORCH_CUDA") or None, "hip": None},
    "torch.utils.cpp_extension": {
        "BuildExtension": _BuildExtension,
        "CppExtension": _extension,
        "CUDAExtension": _extension,
        "CUDA_HOME": os.environ.get("CUDA_HOME"),
        "HIP_HOME": None,
        "ROCM_HOME": None,
        "IS_HIP_EXTENSION": False,
        "include_paths": lambda *_arguments, **_options: [],
        "library_paths": lambda *_arguments, **_options: [],
    },
}


def _attribute(module: str, name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    inner = module + "." + name
    if any((known + ".").startswith(inner + ".") for known in _KNOWN):
        return importlib.import_module(inner)
    return MagicMock(name=inner)


class _Module(types.ModuleType):
    """Python 3.6 does not ask a module's own `__getattr__`."""

    def __getattr__(self, name: str) -> Any:
        return _attribute(self.__name__, name)


class _Submodules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name.startswith("torch."):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        vars(module).update(_KNOWN.get(module.__name__, {}))
        module.__class__ = _Module


sys.modules[__name__].__class__ = _Module
sys.meta_path.insert(0, _Submodules())
