"""One ridge regression for every row of a sparse matrix: the step that content, ALS and Gibbs sampling share."""

import numpy as np

from worthit.compiling import kernel
from worthit.compiling.tiles import TILE, add_tile
from worthit.lanes import LANES, aligned, aligned_zeros, larger, load, repeat, root, store
from worthit.recommending.rows import Rows

# This many feature vectors stay in the first-level cache while every tile of the Gram matrix reads them.
_CHUNK = 128


def solve_rows(
    rows: Rows,
    fixed: np.ndarray,
    precision: np.ndarray,
    *,
    offsets: np.ndarray | float = 0.0,
    prior: np.ndarray | float = 0.0,
    weights: np.ndarray | float = 1.0,
    row_weights: np.ndarray | float = 1.0,
    noise: np.ndarray | float = 0.0,
) -> tuple[np.ndarray, np.ndarray]:
    """For each row r, the θ that minimises, over the row's entries (c, value),

        row_weights[r] Σ weights[c] (θ·fixed[c] + offsets[c] − value)² + (θ − prior[r])ᵀ precision (θ − prior[r])

    and a draw from the Gaussian that has this cost as twice its negative logarithm, given standard normal `noise`.
    """
    count, rank = len(rows), fixed.shape[1]
    roots = np.sqrt(np.broadcast_to(weights, len(fixed)), dtype=np.float32)
    precision = np.ascontiguousarray(precision, np.float32)
    # The kernel turns the prior's pull into the solution, and the noise into the draw.
    solutions, draws = np.empty((2, count, rank), np.float32)
    solutions[:] = np.broadcast_to(np.asarray(prior, np.float32), (*np.shape(prior)[:-1], rank)) @ precision
    draws[:] = noise
    arguments = (
        aligned(fixed * roots[:, None]),
        np.full(len(fixed), offsets, np.float32),
        roots,
        np.full(count, row_weights, np.float32),
        precision,
        solutions,
        draws,
    )

    def solve(first: int, last: int) -> None:
        scratch = aligned_zeros(arguments[0].shape[1] + 1, rank), aligned_zeros((rank + 2) * rank, LANES)
        _solve(*rows.arrays, *arguments, *scratch, first, last)

    rows.in_shares(solve, row_cost=rank)
    return solutions, draws


@kernel
def _solve(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    fixed: np.ndarray,
    offsets: np.ndarray,
    roots: np.ndarray,
    row_weights: np.ndarray,
    precision: np.ndarray,
    solutions: np.ndarray,
    draws: np.ndarray,
    gram: np.ndarray,
    systems: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Small systems are too short to vectorise, so 16 rows are solved at once, one in each lane of `systems`."""
    rank, width = len(precision), fixed.shape[1]
    targets, noises = rank * rank, rank * (rank + 1)
    for batch in range(first, last, LANES):
        filled = min(LANES, last - batch)
        for lane in range(filled):
            row = batch + lane
            _accumulate(columns, values, starts[row], starts[row + 1], fixed, offsets, roots, gram)
            weight = row_weights[row]
            for i in range(rank):
                for j in range(i + 1):
                    systems[np.uint64(i * rank + j), lane] = weight * gram[i, j] + precision[i, j]
                systems[targets + i, lane] = weight * gram[width, i] + solutions[row, i]
                systems[noises + i, lane] = draws[row, i]
        _cholesky_solve(systems, rank)
        for lane in range(filled):
            for i in range(rank):
                solutions[batch + lane, i] = systems[targets + i, lane]
                draws[batch + lane, i] = systems[noises + i, lane]


@kernel
def _accumulate(
    columns: np.ndarray,
    values: np.ndarray,
    first: int,
    last: int,
    fixed: np.ndarray,
    offsets: np.ndarray,
    roots: np.ndarray,
    gram: np.ndarray,
) -> None:
    """The lower triangle of XᵀX into `gram`, and Xᵀy into its last row."""
    width = fixed.shape[1]
    for block in range(0, width, LANES):
        store(gram, width, block, repeat(0.0))
    for start in range(first, max(last, first + 1), _CHUNK):
        stop = min(start + _CHUNK, last)
        for block in range(0, width, LANES):
            moment = load(gram, width, block)
            for entry in range(np.uint64(start), np.uint64(stop)):
                column = np.uint32(columns[entry])
                moment += repeat((values[entry] - offsets[column]) * roots[column]) * load(
                    fixed, column, block
                )
            store(gram, width, block, moment)
            for row in range(block, width, TILE):
                add_tile(fixed, fixed, columns, start, stop, row, block, gram, start > first)


@kernel
def _cholesky_solve(systems: np.ndarray, rank: int) -> None:
    """From A, b and z to L (with its diagonal inverted), A⁻¹b and A⁻¹b + L⁻ᵀz, where A = LLᵀ."""
    targets, noises = rank * rank, rank * (rank + 1)
    for j in range(rank):
        diagonal = pivot = load(systems, j * rank + j, 0)
        for k in range(j):
            pivot -= load(systems, j * rank + k, 0) * load(systems, j * rank + k, 0)
        # A direction that the data do not determine gets no weight, where rounding would give it any.
        floor = diagonal * repeat(1e-6) + repeat(1e-20)
        inverse = repeat(1.0) / root(larger(pivot, floor))
        store(systems, j * rank + j, 0, inverse)
        # b is the row after A's last, so the same update makes it L⁻¹b.
        for i in range(j + 1, rank + 1):
            cell = load(systems, i * rank + j, 0)
            for k in range(j):
                cell -= load(systems, i * rank + k, 0) * load(systems, j * rank + k, 0)
            store(systems, i * rank + j, 0, cell * inverse)
    for j in range(rank - 1, -1, -1):
        solution = load(systems, targets + j, 0)
        draw = solution + load(systems, noises + j, 0)
        for i in range(j + 1, rank):
            solution -= load(systems, i * rank + j, 0) * load(systems, targets + i, 0)
            draw -= load(systems, i * rank + j, 0) * load(systems, noises + i, 0)
        store(systems, targets + j, 0, solution * load(systems, j * rank + j, 0))
        store(systems, noises + j, 0, draw * load(systems, j * rank + j, 0))
