"""Compiling a PyTorch module to a `Graph` with 8-bit matrix products."""

import io
import warnings
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper

from kinlearn.features.encoder.graph import Graph
from kinlearn.features.encoder.sentences import as_integers

_WEIGHT_STEPS = 63  # seven bits: AVX2 adds two products in 16 bits, and eight would overflow
_FEWEST_OUTPUTS = 128  # a narrower product costs little, and stays exact


def export_graph(module: torch.nn.Module, sample: np.ndarray) -> Graph:
    """Compile a module that reads texts x tokens x width arrays like `sample`."""
    buffer: Any = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Tracing takes under a second; the exporter that is built on torch.export, many.
        torch.onnx.export(
            module.eval(), (torch.from_numpy(sample[:2]),), buffer,
            dynamo=False, opset_version=20, input_names=["input"], output_names=["output"],
            dynamic_axes={"input": {0: "texts", 1: "tokens"}},
        )  # fmt: skip
    model = onnx.ModelProto.FromString(buffer.getvalue())
    return Graph(np.frombuffer(_quantise(model, sample).SerializeToString(), dtype=np.uint8))


def _quantise(model: onnx.ModelProto, sample: np.ndarray) -> onnx.ModelProto:
    """Replace products with weights by integer ones, with one scale a token.

    ONNX Runtime's own quantiser takes one scale a batch, so a text's vector would depend on its
    batch. A few channels are far larger than the rest and would use up the token's 8 bits, so half
    of their size is first moved into the weights (SmoothQuant; Xiao et al., 2023).
    """
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    products: dict[str, list[onnx.NodeProto]] = {}
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in stored:
            shape = stored[node.input[1]].dims
            if len(shape) == 2 and shape[1] >= _FEWEST_OUTPUTS:
                products.setdefault(node.input[0], []).append(node)
    peaks = _channel_peaks(model, list(products), sample)
    nodes: list[onnx.NodeProto] = []

    def constant(value: np.ndarray | np.generic) -> str:
        name = f"constant{len(stored)}"
        stored[name] = numpy_helper.from_array(np.asarray(value), name)
        return name

    def apply(operator: str, *inputs: str, output: str = "", domain: str = "") -> str:
        output = output or f"step{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [output], domain=domain))
        return output

    last, tiny = constant(np.array([-1])), constant(np.float32(1e-20))
    step, zero = constant(np.float32(1 / 127)), constant(np.uint8(128))
    for node in graph.node:
        readers = products.get(node.input[0], []) if node.input else []
        if node not in readers:
            nodes.append(node)
        elif node == readers[0]:
            matrices = [numpy_helper.to_array(stored[reader.input[1]]) for reader in readers]
            reach = np.abs(np.hstack(matrices)).max(axis=1).clip(1e-4)
            shift = np.sqrt(peaks[node.input[0]].clip(1e-2) / reach)
            smooth = apply("Mul", node.input[0], constant(1 / shift))
            size = apply("Max", apply("ReduceMax", apply("Abs", smooth), last), tiny)
            unit = apply("Mul", smooth, apply("Reciprocal", size))
            tokens = apply("QuantizeLinear", unit, step, zero)
            for reader, matrix in zip(readers, matrices, strict=True):
                columns, scales = as_integers((matrix * shift[:, None]).T, _WEIGHT_STEPS)
                factors = tokens, constant(columns.T), step, constant(scales), zero
                product = apply("MatMulIntegerToFloat", *factors, domain="com.microsoft")
                apply("Mul", product, size, output=reader.output[0])

    used = {name for node in nodes for name in node.input}
    tensors = [tensor for name, tensor in stored.items() if name in used]
    return helper.make_model(
        helper.make_graph(nodes, "encoder", graph.input, graph.output[:1], tensors),
        opset_imports=[*model.opset_import, helper.make_opsetid("com.microsoft", 1)],
        ir_version=model.ir_version,
    )


def _channel_peaks(
    model: onnx.ModelProto, names: list[str], sample: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the largest size of each channel of the named values, on `sample`."""
    model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    _, *values = session.run(["output", *names], {"input": sample})
    return {
        name: np.abs(value).reshape(-1, value.shape[-1]).max(axis=0)
        for name, value in zip(names, values, strict=True)
    }
