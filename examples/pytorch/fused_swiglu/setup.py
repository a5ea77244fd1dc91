from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    name="fused-swiglu",
    version="1.0",
    packages=["fused_swiglu"],
    install_requires=["torch"],
    ext_modules=[CUDAExtension("fused_swiglu._C", ["csrc/binding.cpp", "csrc/swiglu.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
