"""The sums of a locally weighted regression."""

from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.lanes import LANES, choose, greatest, lane_of, load, repeat


@lean_kernel
def local_sums(
    x: Array, y: Array, robustness: Array, knots: Array, reach: Array, spans: Array, sums: Array
) -> None:
    """For each knot, add the tricube-weighted sums of 1, d, d², y and d y, where d = x - knot.

    `reach` is where each knot's weights fall to zero, and `spans` has the first point and the end
    of those within it. After the last point come `LANES` more, whose robustness is zero.
    """
    for knot in range(len(knots)):
        zero, per_reach = repeat(0.0), 1 / reach[knot]
        weights = offsets = squares = values = products = zero
        for at in range(spans[0, knot], spans[1, knot], LANES):
            distance = load(x, at) - knots[knot]
            far = greatest(distance, zero - distance) * per_reach
            near = repeat(1.0) - far * far * far
            tricube = choose(far > 0.001, near * near * near, 1.0)
            weight = choose(far <= 0.999, tricube * load(robustness, at), 0.0)
            moment, value = weight * distance, load(y, at)
            weights, offsets, values = weights + weight, offsets + moment, values + weight * value
            squares, products = squares + moment * distance, products + moment * value
        for row, lanes in enumerate((weights, offsets, squares, values, products)):
            for lane in range(LANES):
                sums[row, knot] += lane_of(lanes, lane)
