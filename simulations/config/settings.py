"""The settings of a study, with their defaults and limits. The defaults are those of the study `windows`."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from stressdb.simulations.config.language_rules import LanguageRule
from stressdb.simulations.config.learning_settings import MAX_WORDS_PER_LEARNER, Learning
from stressdb.simulations.config.setting_types import (
    Frequency,
    Function,
    Integer,
    Length,
    Name,
    Names,
    Section,
    StandardDeviation,
    Weight,
    to_int_if_integral,
)
from stressdb.simulations.config.transmission_settings import Agents, Chains, Channel
from stressdb.simulations.config.word_list_settings import WordLists
from stressdb.simulations.core.snapshots import Snapshot

MAX_LEARNERS = 100_000_000
RANDOM_TEACHER = "random"
"""The teacher name of a chain that starts from a random form for each input."""
NO_TEACHER = "none"
"""The teacher name of interacting agents."""
LENGTH_FREQUENCY_KEYS = frozenset({"lengths.distribution", "lengths.base", "lengths.frequencies"})
SHAPE_KEYS = frozenset({"inputs.heavy", "inputs.heavy_up_to"})
"""The settings for the frequency of each length and for the input shapes. A word list can replace both groups."""
FILE_GRAMMAR_KEYS = {"without", "faithfulness"}
"""The settings under `grammar` that also apply to a tableau file."""
MODEL_SETTINGS = {"lengths", "inputs", "grammar", "languages", "typology", "tableaux", "lexicon"}
"""The settings from which a study's tableaux and languages are compiled."""


class Prior(Section):
    """A normal distribution for each weight. A constraint with no standard deviation has no prior."""

    mean: Weight = 0.0
    sd: Literal["none"] | StandardDeviation = "none"
    means: dict[Name, Weight] = {}
    sds: dict[Name, Literal["none"] | StandardDeviation] = {}

    @property
    def is_set(self) -> bool:
        return any(sd != "none" for sd in (self.sd, *self.sds.values()))

    def get_means(self, constraints: list[str]) -> list[float]:
        return [self.means.get(name, self.mean) for name in constraints]

    def get_sds(self, constraints: list[str]) -> list[float]:
        sds = (self.sds.get(name, self.sd) for name in constraints)
        return [math.inf if isinstance(sd, str) else sd for sd in sds]

    def describe(self) -> str:
        if not self.is_set:
            return "no prior"

        def describe_normal(mean: float, sd: float) -> str:
            return "none" if math.isinf(sd) else f"mean {mean:g}, standard deviation {sd:g}"

        names = list({**self.means, **self.sds})
        overrides = [
            f"for {name}, {describe_normal(*pair)}"
            for name, *pair in zip(names, self.get_means(names), self.get_sds(names), strict=True)
        ]
        default = [] if isinstance(self.sd, str) else [describe_normal(self.mean, self.sd)]
        return f"a Gaussian prior ({'; '.join(default + overrides)})"

    @model_validator(mode="after")
    def _check_means_have_sds(self) -> Self:
        if "sd" not in self.model_fields_set and (self.means.keys() - self.sds.keys() or (self.mean and not self.sds)):
            raise ValueError("prior.mean or prior.means gives a mean with no standard deviation. Set prior.sd")
        return self


PRIOR_KEYS = frozenset(f"prior.{name}" for name in Prior.model_fields)
COVARIATE_KEYS = frozenset({"effects", "scales"})
"""The top-level tables whose keys are a file's columns. A learner uses such a table as a whole, or not at all."""


def get_declared_key(key: str) -> str:
    """Return the setting that contains the dotted `key`: `prior.sds` for `prior.sds.Max`, `effects` for `effects.x`."""
    parts = key.split(".")
    return parts[0] if parts[0] in COVARIATE_KEYS else ".".join(parts[:2])


class Lengths(Section):
    min: Length = 2
    max: Length = 8
    distribution: Literal["exponential", "uniform"] = "exponential"
    base: float = Field(default=2.0, ge=0.01, le=100)
    frequencies: dict[Name, Frequency] = {}

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"lengths.min ({self.min}) is above lengths.max ({self.max})")
        frequencies = [self.frequencies.get(str(length)) for length in range(self.min, self.max + 1)]
        if self.frequencies and (None in frequencies or not any(frequencies)):
            raise ValueError(
                f"lengths.frequencies needs a number for each length from {self.min} to {self.max}, not all 0, "
                f"got {self.frequencies}"
            )
        return self


class Inputs(Section):
    heavy: Literal["none", "one", "any"] = "one"
    heavy_up_to: Length = 100


class Grammar(Section):
    candidates: Literal["one-foot", "feet", "one-stress", "strings", "free-strings"] = "one-foot"
    constraints: Names = ["AlignHeadLeft", "AlignHeadRight", "WSP", "FtBin", "*Lapse", "Iamb", "Trochee"]
    without: Names = []
    faithfulness: Names | None = None
    own: dict[Name, Function] = {}
    align_head: Literal["foot", "syllable"] = "foot"
    lapse: Literal["run", "pair"] = "run"
    monosyllable: Literal["both", "neither"] = "both"
    ftbin: Literal["syllable", "mora"] = "syllable"
    ngram_size: Integer = Field(default=4, ge=1, le=6)
    ngram_stress: Literal["any", "secondary"] = "any"


class Outcome(Section):
    distance: Literal["kl", "sse"] = "kl"
    likelihood: Literal["types", "tokens"] = "types"
    criterion: Literal["likeliest"] | Annotated[float, Field(gt=0, lt=1)] = "likeliest"
    ties: Literal["untaught", "random"] = "untaught"


class Typology(Section):
    counts: Name | dict[Name, Annotated[Integer, Field(ge=0, le=1_000_000)]] = {}
    gap: Names = []
    flips: bool = False
    table: str | None = None
    factorial: Literal["none", "ot", "hg"] = "none"


class TableauFile(Section):
    file: str | None = None
    teacher: str | None = None
    sheet: Name | None = None
    frequency: Name | None = None
    ignore: Names = []
    constraints: Names = []
    clusters: Names = []
    tokens: bool | None = None


class Study(Section):
    """Every setting of a study. Create one with `stressdb.study`."""

    name: Name = "study"
    description: str = ""
    learners: Integer = Field(default=2_500, ge=1, le=MAX_LEARNERS)
    words: Integer = Field(default=2_500, ge=1, le=MAX_WORDS_PER_LEARNER)
    seed: Integer = Field(default=1, ge=0, lt=2**63)
    teachers: Names = []
    checkpoints: Integer = Field(default=25, ge=1, le=10_000)
    spacing: Literal["even", "log"] = "even"
    learning: Learning = Learning()
    prior: Prior = Prior()
    effects: dict[Name, Names] = {}
    scales: dict[Name, Names] = {}
    lengths: Lengths = Lengths()
    inputs: Inputs = Inputs()
    grammar: Grammar = Grammar()
    outcome: Outcome = Outcome()
    chains: Chains = Chains()
    agents: Agents = Agents()
    channel: Channel = Channel()
    typology: Typology = Typology()
    tableaux: TableauFile = TableauFile()
    lexicon: WordLists = WordLists()
    languages: dict[Name, LanguageRule] = {}

    _explicit_keys: frozenset[str] | None = None
    _unused_keys: frozenset[str] = frozenset()
    _user_learner: Any = None
    _snapshots: tuple[Snapshot, ...] = ()

    @property
    def user_learner(self) -> Any:
        """The user-defined subclass of Learner, if `learning.algorithm` is `python:CLASS`, and otherwise None."""
        return self._user_learner

    def attach_user_learner(self, learner: Any) -> Self:
        study = self.model_copy()
        study._user_learner = learner
        return study

    @property
    def snapshots(self) -> tuple[Snapshot, ...]:
        """The DataFrames whose keys are in `tableaux.file` and `tableaux.teacher`."""
        return self._snapshots

    def attach_snapshots(self, snapshots: Iterable[Snapshot]) -> Self:
        """Return a copy with those of `snapshots` that the study refers to."""
        study, by_key = self.model_copy(), {snapshot.key: snapshot for snapshot in snapshots}
        keys = dict.fromkeys([self.tableaux.file, self.tableaux.teacher])
        study._snapshots = tuple(by_key[key] for key in keys if key in by_key)
        return study

    @property
    def explicit_keys(self) -> frozenset[str]:
        """The settings that the user specified together with the algorithm. It is an error if it does not use one."""
        return self.custom_keys if self._explicit_keys is None else self._explicit_keys

    @property
    def custom_keys(self) -> frozenset[str]:
        """The dotted names of the settings under `[learning]` that are not fields of `Learning`."""
        return frozenset(f"learning.{name}" for name in self.learning.model_extra or ())

    @property
    def unused_keys(self) -> frozenset[str]:
        """The settings that the study's algorithm does not use. They are neither stored nor shown."""
        return self._unused_keys

    def replace_explicit_keys(self, keys: Iterable[str]) -> Self:
        study = self.model_copy()
        study._explicit_keys = frozenset(keys)
        return study

    def get_specified_keys(self) -> set[str]:
        """Return the dotted names of the settings that are not left to their defaults."""
        return get_dotted_keys(self.model_dump(exclude_unset=True))

    def get_setting(self, key: str) -> Any:
        return reduce(getattr, key.split("."), self)

    def replace_settings(self, settings: Mapping[str, Any]) -> Self:
        """Return a copy with `settings` (keyed by dotted name) replaced. The values are not validated."""
        study = self
        for key, value in settings.items():
            section, _, name = key.rpartition(".")
            update = {section: getattr(study, section).model_copy(update={name: value})} if section else {name: value}
            study = study.model_copy(update=update)
        return study

    def drop_settings(self, unused_keys: frozenset[str]) -> Self:
        """Return a copy with `unused_keys` reset to their defaults, and marked as unused."""
        study = self.model_validate(_remove_keys(self.model_dump(exclude_unset=True), unused_keys))
        study._explicit_keys, study._unused_keys = self._explicit_keys, unused_keys
        return study.attach_user_learner(self._user_learner).attach_snapshots(self._snapshots)

    @property
    def covariate_columns(self) -> list[str]:
        """The headings that `effects`, `scales` and `tableaux.clusters` name. These columns are not constraints."""
        return list(dict.fromkeys([*self.effects, *self.scales, *self.tableaux.clusters]))

    @property
    def has_chains(self) -> bool:
        return self.chains.generations > 1 or self.chains.start == "random" or self.chains.size > 1

    @property
    def has_agents(self) -> bool:
        return self.agents.count != "none"

    @property
    def has_teacher(self) -> bool:
        """Whether the first generation learns from the study's languages."""
        return self.chains.start == "teacher" and not self.has_agents

    @property
    def placeholder_teacher(self) -> str:
        """The name that stands for the teacher if there is none."""
        return NO_TEACHER if self.has_agents else RANDOM_TEACHER

    @property
    def member_count(self) -> int:
        """The number of learners in each generation of one replicate."""
        return self.chains.size if self.agents.count == "none" else self.agents.count

    @property
    def has_lexicon(self) -> bool:
        return bool(self.lexicon.files) or any(rule.rule == "lexicon" for rule in self.languages.values())

    @property
    def takes_shapes_from_lexicon(self) -> bool:
        return self.has_lexicon and self.lexicon.use != "lengths"

    def get_lexicon_overridden_keys(self) -> frozenset[str]:
        """Return the dotted names of the settings that the study's word lists replace."""
        replaced = LENGTH_FREQUENCY_KEYS if self.has_lexicon else frozenset()
        return replaced | SHAPE_KEYS if self.takes_shapes_from_lexicon else replaced

    def as_dict(self) -> dict[str, Any]:
        """Return every applicable setting, as values that TOML and JSON can serialize."""
        inapplicable = {"lengths", "inputs"} if self.tableaux.file else {"tableaux"}
        inapplicable |= set() if self.has_lexicon else {"lexicon"}
        settings = self.model_dump(mode="json", exclude_none=True, exclude=inapplicable | {"languages"})
        if self.tableaux.file:
            settings["grammar"] = self.grammar.model_dump(include=FILE_GRAMMAR_KEYS, exclude_none=True)
        rules = {name: rule.model_dump(mode="json", exclude_defaults=True) for name, rule in self.languages.items()}
        omitted_keys = self._unused_keys | self.get_lexicon_overridden_keys() | self._get_inactive_keys()
        return _remove_keys(settings, omitted_keys) | {"languages": rules}

    def _get_inactive_keys(self) -> frozenset[str]:
        """Return the settings of the optional features that the study does not mention."""
        is_active = {
            ("agents",): bool(self.agents.model_fields_set),
            ("channel",): bool(self.channel.model_fields_set),
            ("chains.size", "chains.parents"): bool(self.chains.model_fields_set & {"size", "parents"}),
            ("learning.range",): self.learning.initial == "uniform",
        }
        return frozenset(key for keys, is_used in is_active.items() if not is_used for key in keys)

    def to_parameters(self) -> dict[str, str]:
        """Return the settings as strings, keyed by the dotted names that `--set` takes."""
        return {
            key: format_setting(value) for key, value in _flatten(self.as_dict()) if key not in ("name", "description")
        }

    def compute_checkpoint_words(self) -> list[int]:
        """Return the word counts at which SSE and success are measured, from 0 to `words`.

        An algorithm that is not gradual has only the last checkpoint.
        """
        if "checkpoints" in self._unused_keys:
            return [self.words]
        if self.spacing == "even":
            return sorted({self.words * step // self.checkpoints for step in range(self.checkpoints + 1)})
        points = [0]
        while points[-1] < self.words:
            # Geometric spacing over the remaining range, with a minimum step of one word.
            last, remaining = max(points[-1], 1), self.checkpoints + 1 - len(points)
            points.append(max(points[-1] + 1, round(last * (self.words / last) ** (1 / remaining))))
        return points


def get_dotted_keys(settings: dict[str, Any]) -> set[str]:
    return {key for key, _ in _flatten(settings)}


def _remove_keys(settings: dict[str, Any], keys: frozenset[str]) -> dict[str, Any]:
    """Return `settings` without the dotted `keys`, and without any table that becomes empty."""
    remaining = {}
    for key, value in settings.items():
        if key in keys:
            continue
        if isinstance(value, dict) and value:
            if inner := {name: setting for name, setting in value.items() if f"{key}.{name}" not in keys}:
                remaining[key] = inner
        else:
            remaining[key] = value
    return remaining


def format_setting(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(to_int_if_integral(value), ensure_ascii=False)


def _flatten(settings: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", setting) for inner, setting in value.items())
        else:
            yield key, value
