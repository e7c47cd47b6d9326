"""The tuples that the factorisations return."""

from typing import NamedTuple

from gpustat._core import Array


class QRResult(NamedTuple):
    """The result of `qr`: a named tuple with ``a = Q @ R``.

    Attributes
    ----------
    Q : Array
        A matrix with orthonormal columns.
    R : Array
        An upper triangular matrix.

    Examples
    --------
    >>> result = gs.linalg.qr(gs.eye(3, 2))
    >>> result.Q.shape, result.R.shape
    ((3, 2), (2, 2))
    """

    Q: Array
    R: Array


class PivotedQRResult(tuple[Array, ...]):
    """The result of `qr` with pivoting: the tuple ``(Q, R, P)``, with ``a[:, P] = Q @ R``.

    In mode "r" the tuple is ``(R, P)``.

    Attributes
    ----------
    rank : Array
        The numerical rank: the number of entries of R's diagonal that exceed rounding error.

    Examples
    --------
    >>> result = gs.linalg.qr([[1.0, 2.0], [1.0, 2.0], [0.0, 0.0]], pivoting=True)
    >>> int(result.rank), result.P.numpy().tolist()
    (1, [1, 0])
    """

    rank: Array

    @property
    def Q(self) -> Array | None:
        """The matrix with orthonormal columns, or None if the mode was "r"."""
        return self[0] if len(self) == 3 else None

    @property
    def R(self) -> Array:
        """The upper triangular matrix, whose diagonal decreases in absolute value."""
        return self[-2]

    @property
    def P(self) -> Array:
        """The indices of the columns of `a`, in the order in which they were chosen."""
        return self[-1]


class EighResult(NamedTuple):
    """The result of `eigh`: a named tuple.

    Attributes
    ----------
    eigenvalues : Array
        The eigenvalues, in increasing order.
    eigenvectors : Array
        A matrix whose column j is the unit eigenvector for eigenvalue j.

    Examples
    --------
    >>> gs.linalg.eigh([[2.0, 1.0], [1.0, 2.0]]).eigenvalues.numpy().round(6)
    array([1., 3.])
    """

    eigenvalues: Array
    eigenvectors: Array


class SVDResult(NamedTuple):
    """The result of `svd`: a named tuple with ``a = U @ diag(S) @ Vh``.

    Attributes
    ----------
    U : Array
        The left singular vectors, as columns.
    S : Array
        The singular values, in decreasing order.
    Vh : Array
        The right singular vectors, as rows.

    Examples
    --------
    >>> gs.linalg.svd([[3.0, 0.0], [0.0, -4.0]]).S.numpy().round(6)
    array([4., 3.])
    """

    U: Array
    S: Array
    Vh: Array


class SlogdetResult(NamedTuple):
    """The result of `slogdet`: a named tuple whose determinant is ``sign * exp(logabsdet)``.

    Attributes
    ----------
    sign : Array
        -1, 0 or 1.
    logabsdet : Array
        The natural logarithm of the determinant's absolute value.

    Examples
    --------
    >>> float(gs.linalg.slogdet([[0.0, 1.0], [1.0, 0.0]]).sign)
    -1.0
    """

    sign: Array
    logabsdet: Array
