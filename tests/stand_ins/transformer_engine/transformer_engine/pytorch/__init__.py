import ctypes
from pathlib import Path

core = ctypes.CDLL(str(Path(__file__).parent.parent / "libtransformer_engine.so"))
