"""The Python packages that compile kernels as they run, and what each needs for that.

All call a C++ compiler, ninja and `$CUDA_HOME/bin/nvcc`. vLLM has no entry: it compiles through
flashinfer, which it requires, and through Triton, whose C compiler is in every image that has it.
"""

from attrs import Factory, frozen

# torch's own headers for CUDA include theirs.
_FOR_TORCH_HEADERS = ("cublas", "cusolver", "cusparse")


@frozen(kw_only=True)
class RunTimeNeeds:
    compiles: str
    """What it compiles, for messages."""
    libraries: tuple[str, ...] = ()
    """The CUDA libraries that its kernels include or link to, as `cuda.libraries` names them."""
    since: str = "0"
    """The first version that compiles anything."""
    has_cpu_code: bool = False
    """Whether it also compiles beside a torch without CUDA."""
    precompiled: str | None = None
    """A package that has its kernels ready made."""
    optional: dict[str, str] = Factory(dict)
    """conda-forge packages that only a part of it needs, each with that part."""


RUN_TIME_NEEDS = {
    "deepspeed": RunTimeNeeds(
        compiles="the ops that it lacks",
        libraries=(*_FOR_TORCH_HEADERS, "curand"),
        has_cpu_code=True,
        optional={"libaio": "offloading to NVMe"},
    ),
    # flashinfer-cubin does not do: it has one family of kernels, and not the code that starts them.
    "flashinfer-python": RunTimeNeeds(
        compiles="its kernels",
        libraries=("cublas", "curand", "nvrtc"),
        precompiled="flashinfer-jit-cache",
    ),
    # Version 1.0 can use the nvcc of a wheel that it requires, but flashinfer cannot.
    "sglang": RunTimeNeeds(compiles="some of its kernels", since="0.5.6"),
}
