"""The settings under `[learning]`: the groups from which a learner composes its settings model, and their union."""

# ruff: noqa: RUF012  # pydantic copies a field's default for each instance.

import math
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from stressdb.simulations.config.setting_types import MAX_WEIGHT, Integer, Name, Rate, Section, Weight, parse_numbers

MAX_WORDS_PER_LEARNER = 10_000_000_000


class LearnerSettings(Section):
    """The base of every learner's settings model. A field NAME is the setting `learning.NAME`."""

    external_keys: ClassVar[frozenset[str]] = frozenset()
    """The dotted names of the optional settings outside `[learning]` that the learner reads, such as `prior.sd`."""

    @classmethod
    def get_keys(cls) -> frozenset[str]:
        """Return the dotted name of every setting that the model declares."""
        return cls.external_keys | {f"learning.{name}" for name in cls.model_fields}


class RateSettings(LearnerSettings):
    rate: Rate = 0.1


class ConstraintRateSettings(RateSettings):
    rates: dict[Name, Rate] = {}

    def get_rates(self, constraints: list[str]) -> list[float]:
        return [self.rates.get(name, self.rate) for name in constraints]

    def describe_rates(self) -> str:
        overrides = "; ".join(f"{rate:g} for {name}" for name, rate in self.rates.items())
        return f"{self.rate:g} ({overrides})" if overrides else f"{self.rate:g}"


class ParseSettings(LearnerSettings):
    parse: Literal["sample", "best", "expected"] = "sample"


class NoiseSettings(LearnerSettings):
    noise: float = Field(default=2.0, ge=0, le=MAX_WEIGHT)


class MismatchSettings(LearnerSettings):
    update_on: Literal["overt", "parse"] = "overt"


class FloorSettings(LearnerSettings):
    floor: Literal["none"] | Weight = 0.0

    @property
    def least_weight(self) -> float:
        """`floor` as a number, which is −∞ for "none"."""
        return -math.inf if self.floor == "none" else float(self.floor)

    def describe_floor(self) -> str:
        return "with no floor" if self.floor == "none" else f"with a floor of {self.floor:g}"


class _InitialDistributionSettings(LearnerSettings):
    initial: Literal["truncated-normal", "clipped-normal", "uniform"] | Weight = "truncated-normal"
    initials: dict[Name, Weight] = {}
    mean: float = Field(default=10.0, ge=0, le=MAX_WEIGHT)
    sd: float = Field(default=10.0, gt=0, le=MAX_WEIGHT)
    range: Annotated[list[Weight], BeforeValidator(parse_numbers), Field(min_length=2, max_length=2)] = [0.0, 10.0]


class InitialValueSettings(FloorSettings, _InitialDistributionSettings):
    pass


class MultistartSettings(LearnerSettings):
    starts: Integer = Field(default=1, ge=1, le=10_000)


class _AlgorithmSettings(LearnerSettings):
    algorithm: Name = "maxent"


# The bases are in the reverse of the order in which their fields are stored.
class Learning(
    MultistartSettings,
    InitialValueSettings,
    MismatchSettings,
    NoiseSettings,
    ParseSettings,
    ConstraintRateSettings,
    _AlgorithmSettings,
):
    """A study's `[learning]` table, which can be read without the learner's code.

    It has a typed field for each shared setting, so that grammars and analyses can read one whatever the algorithm.
    Any other key is a custom setting, which the engine validates against the learner's settings model.
    """

    model_config = ConfigDict(extra="allow")

    stop_every: Literal["never"] | Annotated[Integer, Field(ge=1, le=MAX_WORDS_PER_LEARNER)] = "never"
