"""Reference implementations of agents and of populations, one word at a time. The engine must agree with them."""

import numpy as np

from support import reference_gla, reference_maxent


def simulate_agents(study, model, random, neighbors=None, confusions=None):
    """Return agents × constraints of final values. `neighbors` has a list of speakers for each agent, from 0."""
    agent_count = study.agents.count
    agents = [_sample_initial_values(study, model, random) for _ in range(agent_count)]
    if study.agents.start == "same":
        agents = [agents[0]] * agent_count
    for _ in range(study.words):
        for listener in range(agent_count):
            speakers = (
                neighbors[listener] if neighbors else [other for other in range(agent_count) if other != listener]
            )
            form = _speak(study, model, agents[random.choice(speakers)], random)
            agents[listener] = _hear(study, model, agents[listener], form, random, confusions)
    return np.array(agents)


def simulate_population(study, model, random, confusions=None):
    """Return members × constraints of the last generation. Each member passes on its whole distribution."""
    word_probabilities, members = model.compute_word_probabilities(0).tolist(), None
    for _ in range(study.chains.generations):
        children = []
        for _ in range(study.chains.size):
            values = _sample_initial_values(study, model, random)
            parents = random.sample(members, study.chains.parents) if members else None
            for _ in range(study.words):
                if parents:
                    form = _speak(study, model, random.choice(parents), random)
                else:
                    (form,) = random.choices(range(len(word_probabilities)), word_probabilities)
                values = _hear(study, model, values, form, random, confusions)
            children.append(values)
        members = children
    return np.array(members)


def _get_rules(study):
    return reference_maxent if study.learning.algorithm == "maxent" else reference_gla


def _sample_initial_values(study, model, random):
    constraints = model.tableaux.constraints
    return np.array([reference_maxent.sample_initial_weight(study.learning, random) for _ in constraints], float)


def _speak(study, model, values, random):
    tableaux = model.tableaux
    (input_index,) = random.choices(range(len(tableaux.inputs)), model.frequencies[0].tolist())
    candidate = _get_rules(study).produce_candidate(study.learning, tableaux, values, input_index, random)
    return tableaux.form_of_candidate[candidate]


def _hear(study, model, values, form, random, confusions):
    """`confusions` maps an overt form's name to the one other name that it is heard as, and the probability."""
    tableaux, input_index = model.tableaux, model.tableaux.input_of_form[form]
    others = [other for other in range(*tableaux.first_form[input_index : input_index + 2]) if other != form]
    heard_name, probability = (confusions or {}).get(tableaux.forms[form], (None, 0))
    if others and random.random() < study.channel.noise:
        form = random.choice(others)
    elif random.random() < probability:
        form = tableaux.form_indices[tableaux.inputs[input_index], heard_name]
    return _get_rules(study).learn_word(study.learning, tableaux, values, form, random)
