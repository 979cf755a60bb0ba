"""Eigenvectors of symmetric 3 x 3 matrices, by Jacobi rotations."""

import math

from .kernel import Doubles, kernel


@kernel
def diagonalise(matrix: Doubles, vectors: Doubles) -> None:
    """In place: the diagonal of `matrix` becomes its eigenvalues, largest first.

    `vectors` receives the eigenvectors as columns. They are orthonormal whatever the rank.
    """
    for i in range(3):
        for j in range(3):
            vectors[i, j] = i == j
    negligible = 1e-10 * (matrix[0, 0] + matrix[1, 1] + matrix[2, 2])
    for _ in range(12):
        if abs(matrix[0, 1]) + abs(matrix[0, 2]) + abs(matrix[1, 2]) <= 3 * negligible:
            break
        for p, q, r in ((0, 1, 2), (0, 2, 1), (1, 2, 0)):
            off = matrix[p, q]
            if abs(off) <= negligible:
                continue
            gap = (matrix[q, q] - matrix[p, p]) / 2
            tangent = off / (gap + math.copysign(math.sqrt(gap * gap + off * off), gap))
            cosine = 1 / math.sqrt(1 + tangent * tangent)
            sine = tangent * cosine
            matrix[p, p] -= tangent * off
            matrix[q, q] += tangent * off
            matrix[p, q] = matrix[q, p] = 0
            a, b = matrix[r, p], matrix[r, q]
            matrix[r, p] = matrix[p, r] = cosine * a - sine * b
            matrix[r, q] = matrix[q, r] = sine * a + cosine * b
            for i in range(3):
                a, b = vectors[i, p], vectors[i, q]
                vectors[i, p], vectors[i, q] = cosine * a - sine * b, sine * a + cosine * b
    for p, q in ((0, 1), (1, 2), (0, 1)):
        if matrix[p, p] < matrix[q, q]:
            matrix[p, p], matrix[q, q] = matrix[q, q], matrix[p, p]
            for i in range(3):
                vectors[i, p], vectors[i, q] = vectors[i, q], vectors[i, p]
