"""Interacting agents in Stochastic OT and Noisy HG, on the rule of `gla_kernel.py`."""

from stressdb.simulations.core.random_streams import Keys
from stressdb.simulations.core.tableaux import Floats, Integers
from stressdb.simulations.kernels.alias_tables import draw_outcome
from stressdb.simulations.kernels.compilation import compile_inline, compile_kernel
from stressdb.simulations.kernels.evaluation import draw_winner
from stressdb.simulations.kernels.gla_kernel import Layout, Rule, State, add_noise, create_state, learn_word, set_value
from stressdb.simulations.kernels.interaction import Interaction, draw_heard_form, draw_speaker
from stressdb.simulations.kernels.random_numbers import draw_nth_bits, fill_normals
from stressdb.simulations.kernels.sampler import Sampler
from stressdb.simulations.kernels.training_arrays import AgentArrays


def simulate_agents(sampler: Sampler, rule: Rule, interaction: Interaction, arrays: AgentArrays) -> Floats:
    """Return checkpoints × agents × constraints of values."""
    history = arrays.initial_values[None].repeat(len(arrays.checkpoints), axis=0)
    layout, state = create_state(sampler)
    form_of_candidate = sampler.tableaux.form_of_candidate
    _fill_history(
        layout, rule, state, interaction, form_of_candidate, arrays.keys, arrays.checkpoints, history, arrays.cancelled
    )
    return history


@compile_kernel
def _fill_history(
    layout: Layout,
    rule: Rule,
    state: State,
    interaction: Interaction,
    form_of_candidate: Integers,
    keys: Keys,
    checkpoints: Integers,
    history: Floats,
    cancelled: Integers,
) -> None:
    """Fill `history[1:]` from `history[0]`. The next checkpoint's rows hold the agents' current values."""
    constraint_count = len(state.values)
    for first_agent in range(0, len(keys), interaction.agent_count):
        for checkpoint in range(1, len(checkpoints)):
            values = history[checkpoint]
            for agent in range(first_agent, first_agent + interaction.agent_count):
                for constraint in range(constraint_count):
                    values[agent, constraint] = history[checkpoint - 1, agent, constraint]
            for step in range(checkpoints[checkpoint - 1], checkpoints[checkpoint]):
                for listener in range(interaction.agent_count):
                    if cancelled[0]:
                        return
                    key = draw_nth_bits(keys[first_agent + listener], step)
                    speaker = draw_speaker(interaction, listener, draw_nth_bits(key, 0))
                    input_index = draw_outcome(interaction.inputs, 0, draw_nth_bits(key, 1))
                    speaker_key, listener_key = draw_nth_bits(key, 2), draw_nth_bits(key, 3)
                    fill_normals(state.normals, draw_nth_bits(key, 4), 0, 2 * constraint_count)

                    _load_values(state, values[first_agent + speaker])
                    add_noise(layout, rule, state, state.normals, 0, speaker_key)
                    spoken = form_of_candidate[
                        draw_winner(layout.input_sets, input_index, state.evaluation, speaker_key)
                    ]

                    _load_values(state, values[first_agent + listener])
                    add_noise(layout, rule, state, state.normals, constraint_count, listener_key)
                    learn_word(
                        layout, rule, state, draw_heard_form(interaction, spoken, draw_nth_bits(key, 5)), listener_key
                    )
                    for constraint in range(constraint_count):
                        values[first_agent + listener, constraint] = state.values[constraint]


@compile_inline
def _load_values(state: State, values: Floats) -> None:
    for constraint in range(len(values)):
        set_value(state, constraint, values[constraint])
