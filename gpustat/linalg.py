"""Linear algebra in half, single and double precision, on the device that holds the operands.

Conventions are numpy.linalg's, and scipy.linalg's for `lu` and pivoted `qr`. Leading axes are
stacks of matrices. Operands are never changed.
"""

from numpy.linalg import LinAlgError

from gpustat._base.publishing import publish as _publish
from gpustat._linalg.norms import issymmetric, norm
from gpustat._linalg.orthogonal import (
    EighResult,
    PivotedQRResult,
    QRResult,
    SVDResult,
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
from gpustat._linalg.systems import SlogdetResult, det, inv, lu, rcond, slogdet, solve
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
