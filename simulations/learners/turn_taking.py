"""Interacting agents for any online learner: each turn is a lesson of one word, for one listener in each population."""

from collections.abc import Callable

import numpy as np

from stressdb.simulations.core.random_streams import hash_counter, mix_bits
from stressdb.simulations.core.tableaux import Floats
from stressdb.simulations.grammars.interface import Grammar
from stressdb.simulations.kernels.interaction import apply_channel, build_interaction, fill_turns
from stressdb.simulations.learners.lessons import AgentLesson, Lesson


def take_turns(lesson: AgentLesson, grammar: Grammar, teach: Callable[[Lesson], Floats]) -> Floats:
    """Return checkpoints × agents × parameters. `lesson.measures` gets each agent's measures from its last word."""
    interaction = build_interaction(lesson.input_frequencies, lesson.network, lesson.channel)
    agent_count, values = lesson.network.agent_count, lesson.start.copy()
    history, first_agents = np.tile(values, (len(lesson.checkpoints), 1, 1)), np.arange(0, len(values), agent_count)
    populations, (speakers, inputs) = np.arange(len(first_agents)), np.empty((2, len(first_agents)), np.int64)
    listener_streams = [lesson.streams.select_learners(first_agents + listener) for listener in range(agent_count)]
    turn_keys = lesson.streams.keys("turns")
    for checkpoint in range(1, len(history)):
        for step in range(*lesson.checkpoints[checkpoint - 1 : checkpoint + 1]):
            step_keys = mix_bits(turn_keys ^ hash_counter(np.array([step], np.uint64)))
            for listener, streams in enumerate(listener_streams):
                if lesson.cancelled[0]:
                    return history
                listeners = first_agents + listener
                fill_turns(interaction, listener, keys := step_keys[listeners], speakers, inputs)
                forms = grammar.sample_forms(values[first_agents + speakers], inputs, mix_bits(keys))
                apply_channel(interaction, keys, forms)
                words = np.zeros((len(forms), len(grammar.tableaux.forms)))
                words[populations, forms] = 1
                turn = Lesson(
                    words, populations, values[listeners], np.array([step, step + 1]), streams, lesson.cancelled
                )
                values[listeners] = teach(turn)[-1]
                for name, measures in turn.measures.items():
                    lesson.measures.setdefault(name, np.full(len(values), np.nan))[listeners] = measures
        history[checkpoint] = values
    return history
