"""An ONNX graph that lives in the model file, and can do nothing but arithmetic."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kinlearn.core.errors import InputError, quote_some
from kinlearn.core.state import Stateful

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# Operators that only compute: none reads a file, loops, or holds a graph of its own.
_OPERATORS = {
    "": frozenset(
        """
        Abs Add And Cast Clip Concat Constant ConstantOfShape Cos CumSum Div Equal Erf Exp Expand
        Flatten Gather GatherElements Gelu Gemm Greater GreaterOrEqual Identity IsNaN
        LayerNormalization Less LessOrEqual Log MatMul Max Min Mul Neg Not Or Pow QuantizeLinear
        Range Reciprocal ReduceL2 ReduceMax ReduceMean ReduceSum Relu Reshape Shape Sigmoid Sign Sin
        Slice Softmax Split Sqrt Squeeze Sub Tanh Tile Transpose Unsqueeze Where
        """.split()  # noqa: SIM905
    ),
    "com.microsoft": frozenset({"MatMulIntegerToFloat"}),
}


class Graph(Stateful):
    """A function from one float32 array to another, run by ONNX Runtime.

    Parameters
    ----------
    content : uint8 ndarray
        A serialised ONNX model, weights included.
    """

    _tag = "graph"

    def __init__(self, content: np.ndarray) -> None:
        self.content = content

    def __call__(self, states: np.ndarray) -> np.ndarray:
        return self._session.run(None, {"input": states})[0]

    @cached_property
    def _session(self) -> "InferenceSession":
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # callers run whole batches side by side
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        content = self.content.tobytes()
        require_arithmetic(content)
        return onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])


def require_arithmetic(content: bytes) -> None:
    """Refuse a graph that holds anything but known operators and its own numbers."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError:
        raise InputError("The encoder's graph is damaged.") from None
    graph = model.graph
    unknown = {n.op_type for n in graph.node if n.op_type not in _OPERATORS.get(n.domain, ())}
    if unknown:
        raise InputError(f"The encoder's graph uses the operator {quote_some(sorted(unknown))}.")
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    plain = {"name", "type", "f", "i", "s", "t", "floats", "ints"}
    tensors = [*graph.initializer, *(a.t for a in attributes if a.HasField("t"))]
    if (
        model.functions
        or model.training_info
        or model.metadata_props
        or graph.sparse_initializer
        or any(field.name not in plain for a in attributes for field, _ in a.ListFields())
        or any(tensor.data_location or tensor.external_data for tensor in tensors)
    ):
        raise InputError("The encoder's graph refers to files or graphs outside itself.")
