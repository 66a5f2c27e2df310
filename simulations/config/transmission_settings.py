"""The settings for who teaches whom: `[chains]`, `[agents]` and `[channel]`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from stressdb.simulations.config.setting_types import Integer, Section

MAX_POPULATION_SIZE = 10_000
MAX_PARENTS = 1_000
BUILT_IN_NETWORKS = ("complete", "ring")


class Chains(Section):
    generations: Integer = Field(default=1, ge=1, le=100_000)
    transmit: Literal["language", "forms", "distribution"] = "language"
    start: Literal["teacher", "random"] = "teacher"
    size: Integer = Field(default=1, ge=1, le=MAX_POPULATION_SIZE)
    parents: Integer = Field(default=1, ge=1, le=MAX_PARENTS)

    @model_validator(mode="after")
    def _check_parents(self) -> Self:
        if self.parents > self.size:
            raise ValueError(
                f"chains.parents ({self.parents}) is above chains.size ({self.size}). A learner's parents are "
                "distinct members of the previous generation"
            )
        if self.parents > 1 and self.generations == 1:
            raise ValueError(
                f"chains.parents ({self.parents}) needs chains.generations above 1: generation 1 hears the teacher"
            )
        return self


class Agents(Section):
    count: Literal["none"] | Annotated[Integer, Field(ge=2, le=MAX_POPULATION_SIZE)] = "none"
    start: Literal["same", "independent"] = "same"
    network: Annotated[str, Field(min_length=1)] = "complete"
    """One of BUILT_IN_NETWORKS, or a file's path."""

    @model_validator(mode="after")
    def _check_count(self) -> Self:
        if self.count == "none" and (names := list(self.model_dump(exclude_defaults=True))):
            raise ValueError(f"agents.{names[0]} needs agents.count, the number of agents in a population")
        return self


class Channel(Section):
    noise: float = Field(default=0.0, ge=0, le=1)
    file: str | None = None

    @property
    def is_noisy(self) -> bool:
        return bool(self.noise or self.file)

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if self.noise and self.file:
            raise ValueError(f"channel.noise ({self.noise:g}) and channel.file cannot both be set. Remove one")
        return self
