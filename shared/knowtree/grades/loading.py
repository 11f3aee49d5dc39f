"""Loads pgmpy for a process of knowtree's own that only fits. Its BIF writer cannot run so."""

import sys
from importlib import import_module


def load_pgmpy_without_torch() -> None:
    """pgmpy imports torch wherever it finds it, for a backend that is not used here. That would
    take seconds, and most of a gigabyte."""
    if "torch" in sys.modules:
        return
    # These take any entry for torch in `sys.modules` to be the real one.
    for name in ("scipy.stats", "sklearn.ensemble", "sklearn.linear_model"):
        import_module(name)
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        import_module("pgmpy.models")
    finally:
        del sys.modules["torch"]
