"""The random choices of one turn among agents: the speaker, the input, and the form that the listener hears.

In a *step*, each agent of a population takes one *turn* as the listener, in order.
"""

from typing import NamedTuple

import numpy as np
lazy from scipy import sparse

from stressdb.simulations.core.interactions import Channel, Network
from stressdb.simulations.core.random_streams import Keys
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels.alias_tables import AliasTables, build_sparse_alias_tables, draw_outcome
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.lanes import as_int, get_item
from stressdb.simulations.kernels.random_numbers import draw_index, draw_nth_bits


class Interaction(NamedTuple):
    agent_count: int
    inputs: AliasTables
    """One distribution."""
    is_complete: bool
    speakers: AliasTables
    """A distribution for each listener, unless the network `is_complete`."""
    noise: float
    has_confusions: bool
    confusions: AliasTables
    """A distribution for each spoken form, if `has_confusions`."""
    first_form: Integers
    input_of_form: Integers


def build_interaction(
    input_frequencies: Floats, network: Network, channel: Channel, representatives: Integers | None = None
) -> Interaction:
    """Equiprobable forms with the same index in `representatives` are spoken as one, so they pool their confusions."""
    speakers, confusions, tableaux = network.speaker_probabilities, channel.confusions, channel.tableaux
    if confusions is not None and representatives is not None:
        forms = np.arange(len(representatives))
        shares = 1 / np.bincount(representatives)[representatives]
        means = sparse.csr_array((shares, (representatives, forms)), shape=confusions.shape) @ confusions
        confusions = means[representatives]
    inputs = build_sparse_alias_tables(sparse.csr_array(input_frequencies[None]))
    return Interaction(
        network.agent_count,
        inputs,
        speakers is None,
        inputs if speakers is None else build_sparse_alias_tables(speakers),
        float(channel.noise),
        confusions is not None,
        inputs if confusions is None else build_sparse_alias_tables(confusions),
        tableaux.first_form,
        tableaux.input_of_form,
    )


@compile_inline
def draw_speaker(interaction: Interaction, listener: int, bits: np.uint64) -> int:
    """Draw an agent's index in its population."""
    if not interaction.is_complete:
        return draw_outcome(interaction.speakers, listener, bits)
    index = draw_index(bits, interaction.agent_count - 1)
    return index + (index >= listener)


@compile_inline
def draw_heard_form(interaction: Interaction, spoken: int, key: np.uint64) -> int:
    if interaction.has_confusions:
        return draw_outcome(interaction.confusions, spoken, draw_nth_bits(key, 1))
    if interaction.noise == 0 or draw_nth_bits(key, 1) * 2.0**-64 > interaction.noise:
        return spoken
    input_index = get_item(interaction.input_of_form, spoken)
    first, stop = get_item(interaction.first_form, input_index), get_item(interaction.first_form, input_index + 1)
    other = first + draw_index(draw_nth_bits(key, 2), stop - first - 1)
    return as_int(min(other + (other >= spoken), stop - 1))  # An input's only form is heard as itself.


@compile_kernel
def fill_turns(interaction: Interaction, listener: int, keys: Keys, speakers: Integers, inputs: Integers) -> None:
    """Draw the speaker and the input of one turn in each population, for a learner that has no kernel for agents."""
    for population in range(len(keys)):
        speakers[population] = draw_speaker(interaction, listener, draw_nth_bits(keys[population], 3))
        inputs[population] = draw_outcome(interaction.inputs, 0, draw_nth_bits(keys[population], 4))


@compile_kernel
def apply_channel(interaction: Interaction, keys: Keys, forms: Integers) -> None:
    """Replace each population's spoken form by the heard one."""
    for population in range(len(keys)):
        forms[population] = draw_heard_form(interaction, forms[population], keys[population])
