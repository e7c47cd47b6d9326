"""Linear algebra in half, single and double precision, on the device that holds the operands.

The conventions are those of ``numpy.linalg``, and of ``scipy.linalg`` for `lu` and pivoted `qr`. An
array with more than two axes is a stack of matrices, which lie in its last two axes. Operands are
never changed.

Results have the operands' common type. Integers are factored in float64. Half precision is computed
in single, and rounded once. Unlike in NumPy, NaN or an infinity in a factorisation or a solve
always raises `LinAlgError`.
"""

from numpy.linalg import LinAlgError

from gpustat._base.publishing import publish as _publish
from gpustat._linalg.norms import issymmetric, norm
from gpustat._linalg.orthogonal import (
    eigh,
    eigvalsh,
    lstsq,
    matrix_rank,
    pinv,
    qr,
    svd,
    svdvals,
)
from gpustat._linalg.products import crossprod, dot, gemm, matmul, outer, syrk, tcrossprod
from gpustat._linalg.results import EighResult, PivotedQRResult, QRResult, SlogdetResult, SVDResult
from gpustat._linalg.systems import det, inv, lu, rcond, slogdet, solve
from gpustat._linalg.triangular import cho_inverse, cho_solve, cholesky, solve_triangular, trmm

__all__ = [
    "EighResult",
    "LinAlgError",
    "PivotedQRResult",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "cho_inverse",
    "cho_solve",
    "cholesky",
    "crossprod",
    "det",
    "dot",
    "eigh",
    "eigvalsh",
    "gemm",
    "inv",
    "issymmetric",
    "lstsq",
    "lu",
    "matmul",
    "matrix_rank",
    "norm",
    "outer",
    "pinv",
    "qr",
    "rcond",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "syrk",
    "tcrossprod",
    "trmm",
]

_publish(globals())
