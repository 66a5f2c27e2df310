"""Who teaches whom: chains of learners or of populations, and interacting agents."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple, override

import numpy as np

from stressdb.simulations.config.settings import Study
from stressdb.simulations.core.interactions import Channel, Network, build_ring_entries
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.tableaux import Floats, Integers, Tableaux

MIN_RELATIVE_LOG_ODDS = -35
"""Forms further below their input's likeliest get probability 0: the longest permitted run would never sample them."""

_TRANSMIT_DESCRIPTIONS = {
    "language": "the language nearest its grammar",
    "forms": "its likeliest form for each input",
    "distribution": "its whole distribution",
}
_REPLICATE_SENTENCE = "Intervals treat each population as one observation."


class Teachers(NamedTuple):
    """The distributions that one generation learns from."""

    probabilities: Floats
    """Teachers × forms: P(overt form | input)."""
    teacher_of_learner: Integers
    """Each learner's row index in `probabilities`."""


class Transmission(ABC):
    """The structure of a replicate, the unit that `study.learners` counts: generations, each of some members.

    Arrays over a batch's learners have the members of each replicate consecutively. Methods must be pure functions of
    their arguments, so that results do not depend on batches or workers.
    """

    generation_count: int
    transmits_language: bool
    """Whether a learner transmits its nearest language, rather than its grammar's output."""

    def __init__(self, study: Study) -> None:
        self.study, self.member_count, self.has_teacher = study, study.member_count, study.has_teacher

    @property
    def is_iterated(self) -> bool:
        """Whether any learner is taught by something other than one of the study's languages."""
        return self.generation_count > 1 or not self.has_teacher

    @property
    def learners_per_replicate(self) -> int:
        return self.generation_count * self.member_count

    @property
    def replicate_noun(self) -> str:
        return "population" if self.member_count > 1 else "chain" if self.generation_count > 1 else "learner"

    @abstractmethod
    def describe(self) -> list[str]:
        """Return the sentences for a methods paragraph, or none for single learners of one generation."""

    def describe_channel(self) -> list[str]:
        if file := self.study.channel.file:
            return [f"Forms were misheard with the probabilities in {Path(file).name}."]
        noise = self.study.channel.noise
        text = f"With probability {noise:g}, a word was heard as one of its input's other overt forms, drawn uniformly."
        return [text] if noise else []

    def create_channel(self, model: Model) -> Channel:
        return Channel(model.tableaux, self.study.channel.noise, model.confusions)

    def create_streams(self, teacher: str, replicates: range, generation: int) -> Streams:
        """Return the streams of every member of `replicates`. With one member, its ID is the replicate's."""
        start, stop = ((replicate - 1) * self.member_count + 1 for replicate in (replicates.start, replicates.stop))
        return Streams(self.study.seed, teacher, range(start, stop), generation)

    def get_input_frequencies(self, model: Model, teacher: str) -> Floats:
        """Return the relative frequency of each input, in every generation of `teacher`'s replicates."""
        if self.has_teacher:
            index = model.get_language_index(teacher)
        elif not model.languages or (self.study.tableaux.file and not model.file_teacher_count):
            return np.full(len(model.tableaux.inputs), 1 / len(model.tableaux.inputs))
        elif self.study.has_agents and not self.study.tableaux.file:
            index = int(np.count_nonzero(model.frequencies, axis=1).argmax())
        else:
            index = 0
        frequencies: Floats = model.frequencies[index]
        return frequencies


class ChainTransmission(Transmission):
    """Each generation teaches the next. A single learner is a chain of one generation with one member."""

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.generation_count = study.chains.generations
        self.transmits_language = study.chains.transmit == "language"

    @override
    def describe(self) -> list[str]:
        chains, start = self.study.chains, "its teacher" if self.has_teacher else "a random form for each input"
        transmitted = _TRANSMIT_DESCRIPTIONS[chains.transmit]
        if chains.size == 1:
            text = (
                f"Each learner began a chain of {self.generation_count:,} generations, starting from {start}, "
                f"in which each learner taught the next {transmitted}."
            )
            return [text] if self.generation_count > 1 else []
        sentences = [
            f"Each population had {chains.size:,} learners in a generation, and its first generation heard {start}."
        ]
        if self.generation_count > 1:
            parents = (
                "one random member"
                if chains.parents == 1
                else f"an even mixture of {chains.parents:,} distinct random members"
            )
            sentences.append(
                f"Up to generation {self.generation_count:,}, each later learner heard {parents} of the previous "
                f"generation. A member passed on {transmitted}."
            )
        return [*sentences, _REPLICATE_SENTENCE]

    def create_first_teachers(self, model: Model, teacher: str, replicates: range) -> Teachers:
        """Return the teachers of generation 1. The members of a replicate have the same one."""
        if not self.has_teacher:
            scores = Streams(self.study.seed, teacher, replicates, 0).uniforms("start", len(model.tableaux.forms))
            teacher_of_learner = np.arange(len(replicates)).repeat(self.member_count)
            return Teachers(_select_best_forms(model.tableaux, scores), teacher_of_learner)
        probabilities = model.probabilities[[model.get_language_index(teacher)]]
        return Teachers(probabilities, np.zeros(len(replicates) * self.member_count, np.int64))

    def create_next_teachers(self, model: Model, streams: Streams, log_odds: Floats, outcomes: Integers) -> Teachers:
        """Return the teachers of the generation after `streams.generation`.

        `log_odds` (learners × forms) and `outcomes` (language indices) describe that generation's final grammars.
        """
        transmitted = self._select_transmitted(model, streams, log_odds, outcomes)
        if self.member_count == 1:
            return transmitted
        first_members = np.arange(len(outcomes)) // self.member_count * self.member_count
        parents = first_members + _draw_parents(streams, self.member_count, self.study.chains.parents)
        rows = transmitted.teacher_of_learner[parents]
        if len(rows) == 1:
            return Teachers(transmitted.probabilities, rows[0])
        mixtures = transmitted.probabilities[rows[0]]
        for parent_rows in rows[1:]:
            mixtures += transmitted.probabilities[parent_rows]
        return _assign_teacher_per_learner(mixtures / len(rows))

    def _select_transmitted(self, model: Model, streams: Streams, log_odds: Floats, outcomes: Integers) -> Teachers:
        """Return the distribution that each learner passes on."""
        tableaux = model.tableaux
        if self.transmits_language:
            # In a study with one language, every outcome is NO_OUTCOME (−1), and language 0 is transmitted.
            language_indices, teacher_of_learner = np.unique(np.maximum(outcomes, 0), return_inverse=True)
            return Teachers(model.probabilities[language_indices], teacher_of_learner)
        if self.study.chains.transmit == "forms":
            tie_breakers = 1e-10 * streams.uniforms("forms", len(tableaux.forms))
            return _assign_teacher_per_learner(_select_best_forms(tableaux, log_odds + tie_breakers))
        return _assign_teacher_per_learner(convert_to_probabilities(tableaux, log_odds))


class AgentTransmission(Transmission):
    """One generation of agents, which have no teacher and learn from each other."""

    generation_count, transmits_language = 1, False

    @override
    def describe(self) -> list[str]:
        agents = self.study.agents
        start = "the same" if agents.start == "same" else "independent"
        neighbor = {"complete": "another agent", "ring": "one of its two neighbors on a ring"}.get(
            agents.network, f"a neighbor in the network {Path(agents.network).name}"
        )
        return [
            f"Each population had {self.member_count:,} agents with {start} initial values, and no teacher. "
            f"In each of {self.study.words:,} steps, each agent in turn heard one word from {neighbor}, chosen at "
            "random, who sampled it from its current grammar.",
            _REPLICATE_SENTENCE,
        ]

    def create_network(self, model: Model) -> Network:
        is_ring = self.study.agents.network == "ring"
        return Network(self.member_count, build_ring_entries(self.member_count) if is_ring else model.network)


def create_transmission(study: Study) -> Transmission:
    """Return the implementation that the study's settings select."""
    return AgentTransmission(study) if study.has_agents else ChainTransmission(study)


def convert_to_probabilities(tableaux: Tableaux, log_odds: Floats) -> Floats:
    """Convert learners × forms of log odds to P(overt form | input)."""
    relative_log_odds = log_odds - tableaux.broadcast_input_max(log_odds)
    return tableaux.normalize_by_input(np.exp(relative_log_odds) * (relative_log_odds > MIN_RELATIVE_LOG_ODDS))


def _draw_parents(streams: Streams, member_count: int, parent_count: int) -> Integers:
    """Return parents × learners: distinct members' indices for each learner, by Floyd's algorithm."""
    uniforms, parents = (
        streams.uniforms("parents", parent_count).T,
        np.empty((parent_count, len(streams.learners)), int),
    )
    for index, last_member in enumerate(range(member_count - parent_count, member_count)):
        members = (uniforms[index] * (last_member + 1)).astype(int)
        parents[index] = np.where((parents[:index] == members).any(axis=0), last_member, members)
    return parents


def _select_best_forms(tableaux: Tableaux, scores: Floats) -> Floats:
    """Convert `scores` (rows × forms) to probabilities that select each input's highest-scoring form."""
    return tableaux.normalize_by_input((scores == tableaux.broadcast_input_max(scores)).astype(float))


def _assign_teacher_per_learner(probabilities: Floats) -> Teachers:
    return Teachers(probabilities, np.arange(len(probabilities)))
