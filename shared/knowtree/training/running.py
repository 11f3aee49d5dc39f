"""Where torch runs, and how a module leaves it as ONNX."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import onnx
import torch

from knowtree.numerics.arrays import Array


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def tensor(array: Array) -> torch.Tensor:
    return torch.as_tensor(array, device=device())


class Head(torch.nn.Module):
    """Takes the arrays that `inputs` names, in that order, and gives one number for each row."""

    inputs: tuple[str, ...]

    def predict(self, inputs: Mapping[str, Array]) -> Array:
        self.to(device()).eval()
        parts = zip(*(tensor(inputs[name]).split(256) for name in self.inputs), strict=True)
        with torch.no_grad():
            return torch.cat([self(*part) for part in parts]).double().cpu().numpy()


def constant(array: Array | torch.Tensor | float) -> torch.nn.Parameter:
    return torch.nn.Parameter(torch.as_tensor(array).clone(), requires_grad=False)


def exported(head: Head, example: Mapping[str, Array]) -> onnx.ModelProto:
    """Any number of rows, and for an array of integers any length. `example` has several rows."""
    arrays = tuple(torch.as_tensor(example[name][:3]).clone() for name in head.inputs)
    free = torch.export.Dim.DYNAMIC
    shapes = tuple({0: free} if a.is_floating_point() else {0: free, 1: free} for a in arrays)
    with quiet():
        program = torch.onnx.export(
            head.cpu().eval(),
            arrays,
            input_names=head.inputs,
            dynamic_shapes=(shapes,),
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # The exporter notes each node's line of source, with this machine's paths.
    graph = model.graph
    parts: list[Any] = [graph, *graph.node, *graph.input, *graph.output, *graph.value_info]
    for part in (*parts, *graph.initializer):
        del part.metadata_props[:]
    return model


@contextmanager
def quiet() -> Iterator[None]:
    """torch and transformers warn of matters that no user of knowtree can act on."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
