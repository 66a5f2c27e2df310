"""Values from an independent implementation."""

import numpy as np

# One-generation changes between window sizes 2 to 8 under `windows`, from an independent implementation.
REFERENCE_TRANSITIONS = np.array(
    [
        [1, 0, 0, 0, 0, 0, 0],
        [0.00096, 0.99641, 0.00263, 0, 0, 0, 0],
        [0, 0.05073, 0.87788, 0.06881, 0.00247, 0.00012, 0],
        [0, 0.00062, 0.17088, 0.62774, 0.17200, 0.02688, 0.00188],
        [0, 0.00006, 0.02770, 0.27476, 0.43884, 0.22606, 0.03258],
        [0, 0, 0.01270, 0.12308, 0.33742, 0.40066, 0.12614],
        [0, 0, 0.00996, 0.09538, 0.27272, 0.41232, 0.20962],
    ]
)
REFERENCE_LEARNER_COUNTS = np.array([200_000, 1_000_000, 200_000, 50_000, 50_000, 50_000, 50_000])
