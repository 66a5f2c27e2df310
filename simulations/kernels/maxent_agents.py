"""Interacting MaxEnt agents, on the stages of `maxent_kernel.py`. A group's slots hold one turn of each population.

Speaking is sampled like learning, without the update. A speaker repeats the form that it last gave the input, unless it
produces a mismatch with that form. So the cached bounds spare most speakers an evaluation too, and this is exact.
"""

from typing import NamedTuple

import numpy as np

from stressdb.simulations.core.random_streams import hash_counter
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels.alias_tables import build_alias_tables, draw_outcome
from stressdb.simulations.kernels.arrays import Indices
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.interaction import Interaction, draw_heard_form, draw_speaker
from stressdb.simulations.kernels.lanes import as_int, get_item, set_item
from stressdb.simulations.kernels.layout import Blocks
from stressdb.simulations.kernels.learner_group import Group, Rule, iter_groups
from stressdb.simulations.kernels.loops import iter_range
from stressdb.simulations.kernels.maxent_kernel import learn_words, record_weights, sample_mismatches, set_word
from stressdb.simulations.kernels.random_numbers import draw_bits
from stressdb.simulations.kernels.training_arrays import AgentArrays


class Speakers(NamedTuple):
    """The agents in their role as speakers. They share the listeners' records and weights."""

    rule: Rule
    group: Group
    last_forms: Indices
    """Agents × inputs: the form that each agent last spoke."""


def simulate_agents(blocks: Blocks, rule: Rule, interaction: Interaction, arrays: AgentArrays) -> Floats:
    """Return checkpoints × agents × constraints of weights."""
    tables = build_alias_tables(np.ones((1, len(blocks.forms))))  # Each form's entry has the form's own index.
    history, table_of_agent = (
        np.empty((len(arrays.checkpoints), *arrays.initial_values.shape)),
        np.zeros(len(arrays.keys), int),
    )
    groups = iter_groups(blocks, tables, table_of_agent, arrays.keys, arrays.initial_values, interaction.agent_count)
    for first, group in groups:
        # A listener that updates on the parse caches the probability of a different event.
        bounds = group.bounds.copy() if rule.updates_on_parse else group.bounds
        speakers = Speakers(
            rule._replace(updates_on_parse=False),
            group._replace(slots=group.slots.copy(), bounds=bounds, has_hidden_structure=False),
            np.tile(interaction.first_form[:-1].astype(np.uint32), (len(group.learners), 1)),
        )
        _simulate_group(
            blocks, rule, group, speakers, interaction, arrays.checkpoints, history, first, arrays.cancelled
        )
    return history


@compile_kernel
def _simulate_group(
    blocks: Blocks,
    rule: Rule,
    group: Group,
    speakers: Speakers,
    interaction: Interaction,
    checkpoints: Integers,
    history: Floats,
    first_agent: int,
    cancelled: Integers,
) -> None:
    step = checkpoints[0]
    for checkpoint in range(len(checkpoints)):
        while step < checkpoints[checkpoint]:
            for listener in range(interaction.agent_count):
                if cancelled[0]:
                    return
                counter = np.uint64(5 * (step * interaction.agent_count + listener))
                evaluation_mask = _draw_speakers(group, speakers, interaction, listener, counter)
                if evaluation_mask:
                    _speak(blocks, speakers, interaction, evaluation_mask, counter + np.uint64(2))
                evaluation_mask = _hear(group, speakers, interaction, hash_counter(counter + np.uint64(3)))
                if evaluation_mask:
                    learn_words(blocks, rule, group, evaluation_mask, counter + np.uint64(4))
            step += 1
        record_weights(group, history, checkpoint, first_agent)


@compile_inline
def _draw_speakers(
    group: Group, speakers: Speakers, interaction: Interaction, listener: int, counter: np.uint64
) -> int:
    """Fill the slots with a turn's listeners and speakers. Return the mask of the speakers that need evaluation."""
    input_hash, speaker_hash, evaluation_mask = hash_counter(counter), hash_counter(counter + np.uint64(1)), 0
    for slot in range(len(group.slots) - 1, -1, -1):
        first_agent = slot * interaction.agent_count
        key = group.learners[np.uint64(first_agent + listener)].key
        bits = draw_bits(key, input_hash)
        speaker = first_agent + draw_speaker(interaction, listener, draw_bits(key, speaker_hash))
        set_item(group.slots, slot, first_agent + listener)
        set_item(speakers.group.slots, slot, speaker)
        input_index = draw_outcome(interaction.inputs, 0, bits)
        form = get_item(speakers.last_forms, speaker * speakers.last_forms.shape[1] + input_index)
        evaluation_mask += evaluation_mask + set_word(speakers.group, speaker, as_int(form), bits)
    return evaluation_mask


@compile_inline
def _speak(
    blocks: Blocks, speakers: Speakers, interaction: Interaction, evaluation_mask: int, counter: np.uint64
) -> None:
    """Replace the word of each speaker that produces a mismatch by the produced form."""
    group = speakers.group
    first, stop = sample_mismatches(blocks, speakers.rule, group, evaluation_mask, counter)
    if stop > first:
        for queue_index in iter_range(first, stop, 1):
            speaker = as_int(get_item(group.queue, queue_index))
            agent = group.learners[np.uint64(speaker)]
            agent.entry = get_item(blocks.form_of_row, group.entries[agent.entry].first_row + agent.produced)
            input_index = get_item(interaction.input_of_form, agent.entry)
            set_item(speakers.last_forms, speaker * speakers.last_forms.shape[1] + input_index, agent.entry)


@compile_inline
def _hear(group: Group, speakers: Speakers, interaction: Interaction, counter_hash: np.uint64) -> int:
    """Give each listener its speaker's word, and return the mask of the listeners that need evaluation."""
    evaluation_mask = 0
    for slot in range(len(group.slots) - 1, -1, -1):
        listener, speaker = get_item(group.slots, slot), get_item(speakers.group.slots, slot)
        bits = draw_bits(group.learners[listener].key, counter_hash)
        form = draw_heard_form(interaction, as_int(group.learners[speaker].entry), bits)
        evaluation_mask += evaluation_mask + set_word(group, as_int(listener), form, bits)
    return evaluation_mask
