"""One ONNX model with one output, on the CPU."""

from collections.abc import Mapping

import onnxruntime

from knowtree.numerics.arrays import Array


class Graph:
    def __init__(self, content: bytes, threads: int = 1) -> None:
        """onnxruntime would size its threads from the host, and not from the container."""
        self.content = content
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self.inputs: list[str] = [each.name for each in self._session.get_inputs()]

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        result: Array = self._session.run(None, {name: inputs[name] for name in self.inputs})[0]
        return result
