"""The scale of each constraint's violations, from which the default rates for a tableau file are derived.

An update is the rate × a difference in violations. A constraint measured in milliseconds or in thousandths therefore
needs another rate than one that counts violations.
"""

from statistics import mode
from typing import Any

import numpy as np

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.tableaux import Floats

MIN_ORDINARY_SCALE, MAX_ORDINARY_SCALE = 0.25, 3.0
MAX_COUNT_SCALE = 20.0
"""A constraint that counts, such as gradient alignment, has some contrasts of 1, and is ordinary up to this scale."""
MAX_RATE = 1_000.0
"""The upper limit of `learning.rate`, which a default must satisfy too."""


def compute_scales(contrasts: Floats) -> Floats:
    """Return each constraint's median nonzero contrast, or 1 if that is within the ordinary range."""
    sizes = np.abs(contrasts)
    medians = np.array([compute_nonzero_median(column) for column in sizes.T])
    upper_limits = np.where((sizes == 1).any(axis=0), MAX_COUNT_SCALE, MAX_ORDINARY_SCALE)
    return np.where((medians >= MIN_ORDINARY_SCALE) & (medians <= upper_limits), 1.0, medians)


def compute_nonzero_median(values: Floats) -> float:
    """Return the lower median of the positive `values`, or 1 if there are none."""
    return float(np.quantile(values[values > 0], 0.5, method="lower")) if values.any() else 1.0


def build_rate_defaults(study: Study, constraints: list[str], rates: Floats) -> dict[str, Any]:
    """Build the defaults that give each constraint its element of `rates`, rounded to one significant digit.

    There are none if the study specifies `learning.rate`, which then applies to every constraint. The engine merges a
    specified `learning.rates` over these defaults.
    """
    if "learning.rate" in study.get_specified_keys():
        return {}
    rounded = {name: float(f"{min(rate, MAX_RATE):.1g}") for name, rate in zip(constraints, rates, strict=True)}
    common_rate = mode(rounded.values())
    other_rates = {name: rate for name, rate in rounded.items() if rate != common_rate}
    return {"learning.rate": common_rate} | ({"learning.rates": other_rates} if other_rates else {})
