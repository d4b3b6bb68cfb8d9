"""Run a benchmark as on a processor without AVX-512: `python -m benchmarks.avx2 recognition [OPTIONS]`.

A peer that is a program of its own, such as Olaf, has to be built with `-march=haswell` to match.
"""

import os
import sys

# Each library reads its variable when it is imported, so the benchmark needs a new process.
ENVIRONMENT = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "FAISS_SIMD_LEVEL": "AVX2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    command = [sys.executable, "-m", f"benchmarks.{sys.argv[1]}", *sys.argv[2:]]
    os.execve(sys.executable, command, os.environ | ENVIRONMENT)
