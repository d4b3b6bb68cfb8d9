"""Search audio, and any other multidimensional sequence, by example.

The public names are listed in `__init__.pyi`. They are imported when they are first used, because NumPy,
numba and Faiss take most of a second to load.
"""

import sys

import lazy_loader

if sys.platform == "win32":
    raise ImportError("seqindex does not support Windows; run it in WSL, or on Linux or macOS")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
