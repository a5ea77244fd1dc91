"""Maps Debian and Ubuntu package names to their equivalents in a manifest."""

import re

# Tools and libraries that have the same name in conda-forge.
_SAME = """
    aria2 autoconf automake bc bison ccache check clang cmake curl doxygen emacs environment-modules
    ffmpeg file flex gdb gettext gfortran git git-lfs graphviz htop imagemagick jq libtool lsof m4
    nano nodejs numactl openssl parallel patchelf perl pigz rclone rdma-core ripgrep rsync screen
    sox strace swig tmux tree unzip valgrind vim wget zip zsh zstd
"""
# Keyed by a regex for the name without its -dev suffix.
_RENAMED = {
    r"ninja-build": "ninja",
    r"vim-\w+": "vim",
    r"git-core": "git",
    r"gnupg2?|gpg(-agent)?": "gnupg",
    r"p7zip(-full)?": "p7zip",
    r"tcl|tk": "tk",
    r"protobuf-compiler|libprotobuf": "libprotobuf",
    r"libaio(1|1t64)?": "libaio",
    r"libnuma1?": "libnuma",
    r"(lib)?hwloc\d*": "libhwloc",
    r"libssl[\d.]*": "openssl",
    r"zlib1g": "zlib",
    r"libbz2": "bzip2",
    r"liblzma": "xz",
    r"libzstd1?": "zstd",
    r"libffi\d*": "libffi",
    r"libreadline": "readline",
    r"libsqlite3(-0)?|sqlite3": "sqlite",
    r"libncursesw?\d*": "ncurses",
    r"libcurl\d(-\w+)?": "libcurl",
    r"libxml2": "libxml2",
    r"libjpeg(-turbo)?\d*": "libjpeg-turbo",
    r"libpng": "libpng",
    r"libtiff\d?": "libtiff",
    r"libsndfile1?": "libsndfile",
    r"libsox(-fmt-\w+)?": "sox",
    r"lib(av(codec|format|util|device|filter)|sw(scale|resample))": "ffmpeg",
    r"libopenblas(-base)?|libblas|liblapack": "openblas",
    r"libboost(-[\w-]+)?": "libboost-devel",
    r"libeigen3": "eigen",
    r"libhdf5(-serial)?": "hdf5",
    r"libevent": "libevent",
    r"libgomp1": "libgomp",
    r"libjemalloc\d?": "jemalloc",
    r"libgoogle-perftools\d?|google-perftools": "gperftools",
    r"libegl1(-mesa)?": "libegl",
    r"libkrb5(-3)?|krb5-user": "krb5",
    r"libsasl2(-2|-modules)?": "cyrus-sasl",
    r"llvm(-\d+)?": "llvmdev",
    r"lib(ibverbs|rdmacm|ibumad|mlx[45]-)\d?": "rdma-core",
    r"ibverbs-\w+|rdmacm-utils|infiniband-diags": "rdma-core",
    r"libomp5?": "llvm-openmp",
    r"libopenexr": "openexr",
    r"libglfw3": "glfw",
    r"libglew": "glew",
    r"libxi6?": "xorg-libxi",
    r"libxinerama1?": "xorg-libxinerama",
    r"libxcursor1?": "xorg-libxcursor",
    r"(openjdk-\d+|default)-j(dk|re)(-headless)?": "openjdk",
    r"rustc|cargo": "rust",
}
ON_PYPI = {
    **{f"python3-{name}": name for name in ("numpy", "scipy", "pandas", "matplotlib")},
    "python3-opencv": "opencv-python",
    "python3-yaml": "pyyaml",
}
# Mostly tools of Linux itself, which nixpkgs has.
NIXPKGS = {
    "ethtool": "ethtool",
    "iftop": "iftop",
    "iotop": "iotop",
    "iproute2": "iproute2",
    "iputils-ping": "iputils",
    "kmod": "kmod",
    "net-tools": "net-tools",
    "nfs-common": "nfs-utils",
    "pciutils": "pciutils",
    "perftest": "perftest",
}
COMPILERS = re.compile(r"build-essential|(gcc|g\+\+)(-\d+)?|make|pkg-config|patch|binutils|libc6")
IN_EVERY_IMAGE = re.compile(
    r"bash|bzip2|ca-certificates|coreutils|diffutils|findutils|gawk|grep|gzip|less|procps|sed|tar"
    r"|tzdata|xz-utils|libexpat1|libgl1(-mesa(-glx)?)?|libglib2\.0(-0)?|lib(ice|sm|xext|x11-)6?"
    r"|libx11|libxrender1?|libstdc\+\+6|locales"
    # These serve only apt and its packages, or autoconf.
    r"|apt-\w+(-https)?|software-properties-common|lsb-release|dirmngr|autotools|debhelper|devscripts"
)


def conda_name(package: str) -> str | None:
    if package in _SAME.split():
        return package
    return next(
        (name for pattern, name in _RENAMED.items() if re.fullmatch(pattern, package)), None
    )


def is_conda_tool(name: str) -> bool:
    """Whether this conda package is known to be no Python package."""
    return name in _SAME.split() or name in _RENAMED.values()
