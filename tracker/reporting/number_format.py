"""Format a finding's value and interval according to its unit."""

import math

from stressdb.tracker.analysis.fit import BEYOND_MAX_GENERATION

_SHARE_RESOLUTION = 1e-6


def format_number(value: float, unit: str) -> str:
    """Format a share as a percentage, and other units to about three significant digits. NaN becomes ""."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return BEYOND_MAX_GENERATION if unit == "generations" else str(value).replace("inf", "∞")
    if unit == "share":
        return _format_percentage(value)
    if unit == "log":
        return f"{round(value, 3) + 0:,.3f}"
    magnitude = abs(value)
    if value == int(value) or magnitude >= 1_000:
        return f"{value:,.0f}"
    if magnitude >= 10:
        return f"{value:.1f}"
    if magnitude < 0.01 and unit not in ("difference", "count"):
        return f"{value:.2g}"
    return f"{value:.3f}" if magnitude < 1 or unit == "difference" else f"{value:.2f}"


def format_interval(low: float, high: float, unit: str) -> str:
    if math.isnan(low) or (unit == "share" and 0 < high < _SHARE_RESOLUTION):
        return format_number(high, unit)
    if math.isnan(high):
        return f"{format_number(low, unit)} or more"
    return f"{format_number(low, unit)} to {format_number(high, unit)}"


def _format_percentage(share: float) -> str:
    """Use enough digits that only 0 is formatted as 0%, and only 1 as 100%."""
    if 0 < share < _SHARE_RESOLUTION:
        return "< 0.0001%"
    if 0 < share < 0.001:
        return f"{100 * share:.1g}%"
    if 1 - _SHARE_RESOLUTION < share < 1:
        return "> 99.9999%"
    if 0.9985 < share < 1:
        return f"{min(share, 0.9999):.2%}"
    return f"{share:.1%}"
