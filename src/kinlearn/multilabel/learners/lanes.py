"""Arithmetic on short float32 rows, as single vector instructions inside Numba kernels.

Numba compiles a loop over 32 numbers with checks for overlap and remainders that cost more than
the arithmetic. Spelling the step as one LLVM vector operation halves the time of the SVM solver.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 32


def zero_lanes(n_rows: int) -> np.ndarray:
    """Return n_rows x LANES zeros, with each row starting on a cache line."""
    buffer = np.zeros(n_rows * LANES + 16, dtype=np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + n_rows * LANES].reshape(n_rows, LANES)


def _add_product(_: Any, total: Any, i: Any, scale: Any, a: Any, j: Any, b: Any, k: Any) -> Any:
    """``total[i] += scale * a[j] * b[k]`` for contiguous float32 arrays that are LANES wide."""
    rows = types.float32[:, ::1]
    signature = types.void(rows, types.intp, types.float32, rows, types.intp, rows, types.intp)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        total, i, scale, a, j, b, k = arguments
        vector, integer = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)

        def address(array: Any, row: Any) -> Any:
            start = context.make_array(rows)(context, builder, array).data
            return builder.gep(builder.bitcast(start, vector.as_pointer()), [row])

        first = builder.insert_element(vector(None), scale, integer(0))
        product = builder.shuffle_vector(first, first, ir.VectorType(integer, LANES)(None))
        for factor in (address(b, k), address(a, j)):
            product = builder.fmul(product, builder.load(factor, align=4), flags=["contract"])
        target = address(total, i)
        result = builder.fadd(builder.load(target, align=4), product, flags=["contract"])
        builder.store(result, target, align=4)

    return signature, generate


add_product: Any = intrinsic(_add_product)
