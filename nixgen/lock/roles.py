"""What a prefix is for. A prefix is one store path of conda packages."""

from enum import StrEnum

from attrs import frozen


class Role(StrEnum):
    RUNTIME = "runtime"
    BASE = "base"
    CUDA_RUNTIME = "cuda-runtime"
    CUDA_COMPAT = "cuda-compat"
    CUDA = "cuda"
    TOOLCHAIN = "toolchain"
    C_COMPILER = "c-compiler"
    INTERPRETER = "interpreter"
    WHEEL_LIBRARIES = "wheel-libraries"
    PYTHON_CONDA = "python-conda"
    SSH = "ssh"
    GIT = "git"
    TOOLS = "tools"
    # A prefix with one of these roles has an owner.
    LIBRARY = "conda"
    DEPENDS = "depends"
    BUILD = "build"


@frozen
class Traits:
    purpose: str
    """For `nixgen show`. `{}` is the owner's name."""
    layer: str | None = None
    """The layer that it has to itself, or shares with a related role."""
    is_shared: bool = False
    """Whether it is solved with all else that a Python process may load."""
    with_devel: bool = True
    """Whether it is in the image if `image.devel` is true."""
    without_devel: bool = True

    def is_in_image(self, *, devel: bool) -> bool:
        return self.with_devel if devel else self.without_devel


# In the order of their layers.
TRAITS = {
    Role.RUNTIME: Traits("the C and C++ run time", "glibc", is_shared=True),
    Role.BASE: Traits("the usual small tools", "base", is_shared=True),
    Role.CUDA_RUNTIME: Traits("the CUDA runtime", "cuda-runtime", is_shared=True),
    Role.CUDA_COMPAT: Traits("the compatibility libraries for older drivers", "cuda-runtime"),
    Role.CUDA: Traits("the CUDA toolkit", "cuda", is_shared=True, without_devel=False),
    Role.TOOLCHAIN: Traits("the compilers", "toolchain", without_devel=False),
    Role.C_COMPILER: Traits("Triton's C compiler", "toolchain", with_devel=False),
    Role.INTERPRETER: Traits("Python", "python", is_shared=True),
    Role.WHEEL_LIBRARIES: Traits("what wheels may expect of the system", "python", is_shared=True),
    # Not one store path: each of its packages is placed in the Python prefix as a wheel is.
    Role.PYTHON_CONDA: Traits("python.conda", is_shared=True),
    Role.SSH: Traits("ssh", "ssh"),
    Role.GIT: Traits("fetching git sources", with_devel=False, without_devel=False),
    Role.TOOLS: Traits("system.packages"),
    Role.LIBRARY: Traits("{}", is_shared=True),
    Role.DEPENDS: Traits("depends of {}", is_shared=True),
    Role.BUILD: Traits("build of {}", with_devel=False, without_devel=False),
}


class OwnerKind(StrEnum):
    LIBRARY = "library"
    PYTHON = "python"


@frozen
class Owner:
    """A library or a Python package. One of each kind may have the same name."""

    kind: OwnerKind
    name: str


@frozen
class PrefixId:
    role: Role
    owner: Owner | None = None

    @property
    def name(self) -> str:
        """Its key in the lock and in Nix. Nothing reads a role or an owner back from it."""
        return f"{self.owner.kind}-{self.owner.name}-{self.role}" if self.owner else str(self.role)


def library_owner(name: str) -> Owner:
    return Owner(OwnerKind.LIBRARY, name)


def python_owner(name: str) -> Owner:
    return Owner(OwnerKind.PYTHON, name)
