"""Builds the kernels once for each instruction set of the target."""

import os
import sysconfig
from glob import glob

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = "fastproto/_kernels"
PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")

AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
builds = {"baseline": []}
if PLATFORM.endswith("x86_64"):
    builds |= {"avx2": AVX2, "avx512": AVX512, "avx512vnni": [*AVX512, "-mavx512vnni"]}
elif PLATFORM.endswith(("aarch64", "arm64")) and not MSVC:
    builds |= {"dotprod": ["-march=armv8.2-a+dotprod"]}
if chosen := os.environ.get("FASTPROTO_BUILD_ISAS"):  # a quicker build while developing
    builds = {name: builds[name] for name in chosen.split(",")}

# Fused multiply-add would change the distances. Forced inlining specialises the kernels.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing"]
FLAGS += ["-DCYTHON_INLINE=inline __attribute__((always_inline))"]
FLAGS += ["--param=max-completely-peeled-insns=2000"]  # or GCC spills a tile's sums
if os.environ.get("FASTPROTO_SANITIZE"):
    FLAGS = ["-O1", "-g1", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-wrapv"]
    FLAGS += ["-fsanitize=address,undefined,bounds", "-fno-sanitize-recover=all"]
if MSVC:
    FLAGS = ["/O2", "/fp:precise", "/DCYTHON_INLINE=__forceinline"]

extensions = [
    Extension(
        f"fastproto._kernels.builds.{name}",
        [f"{KERNELS}/builds/{name}.pyx"],
        include_dirs=[KERNELS, numpy.get_include()],
        depends=glob(f"{KERNELS}/lanes/*.h"),
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=FLAGS + flags,
        extra_link_args=[flag for flag in FLAGS if flag.startswith("-fsanitize")],
    )
    for name, flags in builds.items()
]

if __name__ == "__main__":
    setup(
        ext_modules=cythonize(
            [Extension("fastproto._kernels.cpu", [f"{KERNELS}/cpu.pyx"]), *extensions],
            build_dir="build",
            include_path=[KERNELS],
            nthreads=os.cpu_count(),
            compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
        ),
        options={"build_ext": {"parallel": os.cpu_count()}},
    )
