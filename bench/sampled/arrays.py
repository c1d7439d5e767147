"""numpy's matrix products, functions, sorts and transforms."""

import numpy as np

matrix = np.random.default_rng(0).random((1000, 1000))
for _ in range(40):
    product = matrix @ matrix
    waves = np.exp(matrix) + np.sin(matrix)
    np.sort(waves, axis=None)
    np.fft.rfft2(matrix)
    np.linalg.solve(product[:500, :500], matrix[:500])
