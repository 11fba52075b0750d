"""Where Welch's p-value is too small: when a small group's variance is low by chance.

That is common with very few samples, and with sparse counts, where a group that happens to have
few non-zero values gets a low mean and a low variance together.
"""

from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.moments.tables import COUNT, MEAN, SHIFT, SQUARES

#: `SKEWED` holds only for data without negative values. `NEGATIVE` shows that there are some.
SOUND, FEW_SAMPLES, SKEWED, NEGATIVE = range(4)
#: The limits come from simulations without any effect.
_FEW, _UNEQUAL, _INFLATED, _SKEWNESS = 10, 2, 1.1, 0.05
#: Beyond this, the t with a pooled variance would call the feature too.
_SETTLED = 5


@lean_kernel
def check_welch(table: Array, t: Array, out: Array) -> None:
    """`table` has two groups' moments."""
    for j in range(len(out)):
        side = 1 if table[1, COUNT, j] < table[0, COUNT, j] else 0
        few, many = table[side, COUNT, j], table[1 - side, COUNT, j]
        own = table[side, SHIFT, j] + table[side, MEAN, j]
        other = table[1 - side, SHIFT, j] + table[1 - side, MEAN, j]
        out[j] = NEGATIVE if min(own, other) < 0 else SOUND
        if many < _UNEQUAL * few or not abs(t[j]) > 1.9:
            continue
        n = few + many
        variance = (table[0, SQUARES, j] + table[1, SQUARES, j]) / (n - 2)
        pooled = abs(own - other) / (variance * n / (few * many)) ** 0.5
        if not (pooled < _SETTLED and abs(t[j]) > _INFLATED * pooled):
            continue
        # Values that are not negative have a skewness of at least CV - 1 / CV.
        spread = variance**0.5 * n / (few * own + many * other)
        if few < _FEW:
            out[j] = FEW_SAMPLES
        elif 0 <= own < other and spread - 1 / spread > _SKEWNESS * few**0.5:
            out[j] = SKEWED
