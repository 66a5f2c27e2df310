"""The settings that assign roles to the columns of a tableau file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from stressdb.simulations.core.names import match_name, match_names

INPUT_HEADING = "input"
"""Names the column of inputs in `effects`, `scales` and `tableaux.clusters`, whatever its heading in the file."""


@dataclass(frozen=True)
class ColumnSettings:
    """`tableaux.frequency`, `.ignore`, `.constraints` and `.clusters`, and the keys of `effects` and `scales`."""

    frequency: str | None = None
    ignore: Sequence[str] = ()
    constraints: Sequence[str] = ()
    clusters: Sequence[str] = ()
    effects: Sequence[str] = ()
    scales: Sequence[str] = ()
    is_test_file: bool = False
    """If true, columns in `ignore`, `effects` and `clusters` are optional, and rows without responses are kept."""
    input_aliases: Sequence[str] = ()
    """Covariates that, like `INPUT_HEADING`, name the column of inputs if no column has their heading."""
    optional: Sequence[str] = ()
    """Covariates that may be absent, because a table of responses may have them."""

    @property
    def covariates(self) -> dict[str, str]:
        """Map each heading in `clusters`, `effects` and `scales` to the setting that names it."""
        return {
            **dict.fromkeys(self.clusters, "tableaux.clusters"),
            **dict.fromkeys(self.effects, "effects"),
            **dict.fromkeys(self.scales, "scales"),
        }

    def is_required(self, covariate: str) -> bool:
        return covariate not in self.optional and (covariate in self.scales or not self.is_test_file)

    def split_by_headings(self, response_headings: Sequence[str]) -> tuple[Self, Self]:
        """Return the settings for a tableau file, and those for its table of responses."""
        matched = self.match_headings(response_headings)
        has_frequency = matched.frequency in response_headings
        tableau_settings = replace(
            self,
            frequency=None if has_frequency else self.frequency,
            ignore=[name for name in matched.ignore if name not in response_headings],
            optional=list(self.covariates),
        )
        return tableau_settings, replace(
            matched,
            frequency=matched.frequency if has_frequency else None,
            ignore=[name for name in matched.ignore if name in response_headings],
        )

    def match_headings(self, headings: Sequence[str]) -> Self:
        """Give `frequency`, `ignore` and `constraints` the Unicode normalization that they have in `headings`."""
        return replace(
            self,
            frequency=self.frequency and match_name(self.frequency, headings),
            ignore=[name for name in match_names(self.ignore, headings) if name in headings or not self.is_test_file],
            constraints=match_names(self.constraints, headings),
        )
