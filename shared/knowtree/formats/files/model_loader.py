"""Reads a model of any kind from the bytes that the registry keeps."""

import numpy as np

from knowtree.contracts.versions import ModelKind


def parse(kind: ModelKind, content: bytes, source: str, threads: int = 1) -> object:
    """Each kind's libraries are loaded only when one of its models is met."""
    if kind == "network":
        from knowtree.formats.files.stored import parse_parameters

        return parse_parameters(content, source)
    if kind == "forecast":
        from knowtree.formats.files.stored_grades import parse_grades

        model = parse_grades(content, source)
        # So that no query waits for the compiler.
        model.forecast(np.full((1, len(model.scales)), np.nan), np.arange(1))
        return model
    from knowtree.formats.files import bundles

    if kind == "points":
        return bundles.parse_points(content, source)
    return bundles.parse_difficulty(content, source, threads)
