"""Populations, agents and the channel agree with reference values and with reference implementations."""

import random
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from scipy import special
from support import reference_populations
from support.simulations import compute_max_z, load_and_compile, simulate

import stressdb
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.learners.interface import Learner

GANG = "input,output,frequency,X,Y\nIn1,A,1,0,1\nIn1,B,0,1,0\nIn2,C,0,0,2\nIn2,D,1,1,0\n"
# `a` has two parses, `c` and `d` have the same violations, and the last input has one form.
HIDDEN = """input,output,hidden,frequency,X,Y,Z
one,a,a1,6,0,1,0
one,a,a2,6,1,0,1
one,b,b,0,2,0,0
one,c,c,0,0,0,1
one,d,d,0,0,0,1
two,e,e,1,1,0,0
two,f,f,2,0,1,1
three,g,g,1,0,1,0
"""
RANDOM_START = {"learning.initial": "uniform", "learning.range": [0, 4], "learning.rate": 0.4}
CONFUSIONS = {"d": ("b", 0.9), "f": ("e", 0.3)}
NETWORK = {"agents.network": "network.csv", "agents.start": "independent"}


@pytest.fixture(autouse=True)
def write_files():
    Path("gang.csv").write_text(GANG)
    Path("hidden.csv").write_text(HIDDEN)
    Path("channel.csv").write_text("form,heard,probability\nd,b,0.9\nf,e,0.3\n")
    Path("network.csv").write_text("listener,speaker,weight\n1,2,3\n1,3,1\n2,3,1\n3,2,1\n")


def summarize_gang_weights(weights):
    """Return the shares of the languages AC, BD and AD, and the mean entropy in bits."""
    x, y = weights.round(9).T
    probabilities = special.expit([x - y, x - 2 * y])
    entropy = (special.entr(probabilities) + special.entr(1 - probabilities)).mean() / np.log(2)
    return [(x > 2 * y).mean(), (x < y).mean(), ((y < x) & (x < 2 * y)).mean(), entropy]


def build_statistics(values):
    """Convert populations × members × constraints to each value, its square, and the distances between members."""
    distances = np.abs(values - np.roll(values, 1, axis=1))
    return np.hstack([array.reshape(len(values), -1) for array in (values, values**2, distances)])


def get_final_values(batch):
    return batch.weights[-1].reshape(len(batch.job.learners), batch.member_count, -1)


# The reference values' standard errors are under 0.015, and these samples' are under 0.008.
@pytest.mark.parametrize(
    ("initial", "words", "expected"),
    [
        ("uniform", 1_000, [0.270, 0.542, 0.188, 0.224]),
        ("uniform", 5_000, [0.315, 0.573, 0.112, 0.139]),
        (0, 1_000, [0.222, 0.692, 0.068, 0.504]),
    ],
)
def test_two_agents_match_reference_values(initial, words, expected):
    settings = {"agents.count": 2, "words": words, "learning.initial": initial, "learning.rate": 0.1, "checkpoints": 1}
    batch = simulate("gang.csv", settings, "none", 4_000)
    assert summarize_gang_weights(batch.weights[-1]) == pytest.approx(expected, abs=0.035)
    if initial == "uniform":
        assert summarize_gang_weights(batch.weight_trajectories[:, 0])[:3] == pytest.approx(
            [0.25, 0.5, 0.25], abs=0.025
        )


@pytest.mark.parametrize(
    ("size", "parents", "transmit", "noise", "expected"),
    [
        (1, 1, "distribution", 0, [0.271, 0.615, 0.073, 0.694]),
        (10, 1, "distribution", 0, [0.258, 0.631, 0.071, 0.690]),
        (10, 3, "distribution", 0, [0.155, 0.642, 0.125, 0.850]),
        (1, 1, "forms", 0, [0.134, 0.763, 0.093, 0.301]),
        (10, 3, "forms", 0, [0.078, 0.917, 0.003, 0.232]),
        (1, 1, "distribution", 0.1, [0.341, 0.424, 0.146, 0.882]),
        (1, 1, "forms", 0.1, [0.265, 0.709, 0.023, 0.525]),
    ],
)
def test_populations_match_reference_values(size, parents, transmit, noise, expected):
    settings = {"chains.size": size, "chains.parents": parents, "chains.transmit": transmit, "channel.noise": noise}
    settings |= {"chains.generations": 10, "words": 200, "learning.rate": 0.1, "checkpoints": 1}
    batch = simulate("gang.csv", settings, "gang", 4_000 if size == 1 else 1_500)
    assert summarize_gang_weights(batch.weights[-1]) == pytest.approx(expected, abs=0.035)


@pytest.mark.parametrize(
    "settings",
    [
        {"channel.noise": 0.2},
        {"channel.file": "channel.csv", **NETWORK},
        {"learning.update_on": "parse", "learning.parse": "best", "agents.start": "independent"},
        {"learning.algorithm": "noisy-hg", "channel.noise": 0.2, **NETWORK},
        {"learning.algorithm": "stochastic-ot", "channel.file": "channel.csv", "learning.floor": 0},
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_agents_match_reference_implementation_in_kernel_and_by_turns(settings, monkeypatch):
    study, model = load_and_compile(
        "hidden.csv", {"agents.count": 3, "words": 12, "checkpoints": 1, **RANDOM_START, **settings}
    )
    neighbors = [[1, 1, 1, 2], [2], [1]] if "agents.network" in settings else None
    confusions, generator = CONFUSIONS if "channel.file" in settings else None, random.Random(0)
    expected = [
        reference_populations.simulate_agents(study, model, generator, neighbors, confusions) for _ in range(500)
    ]
    simulator, job = Simulator(study, model), Job("none", range(1, 2_001))
    compiled = build_statistics(get_final_values(simulator.simulate(job)))
    assert compute_max_z(compiled, build_statistics(np.array(expected))) < 4
    monkeypatch.setattr(type(simulator.learner), "simulate_agents", Learner.simulate_agents)
    by_turns = build_statistics(get_final_values(simulator.simulate(job)))
    assert not np.array_equal(compiled, by_turns)
    assert compute_max_z(compiled, by_turns) < 4


@pytest.mark.parametrize(
    "settings",
    [
        {"channel.file": "channel.csv"},
        {"learning.algorithm": "noisy-hg", "channel.noise": 0.2},
        {"learning.algorithm": "stochastic-ot", "learning.floor": 0},
    ],
    ids=["maxent", "noisy-hg", "stochastic-ot"],
)
def test_populations_match_reference_implementation(settings):
    chains = {"chains.size": 3, "chains.parents": 2, "chains.generations": 2, "chains.transmit": "distribution"}
    study, model = load_and_compile("hidden.csv", {"words": 10, "checkpoints": 1, **chains, **RANDOM_START, **settings})
    confusions, generator = CONFUSIONS if "channel.file" in settings else None, random.Random(0)
    expected = [reference_populations.simulate_population(study, model, generator, confusions) for _ in range(400)]
    values = get_final_values(Simulator(study, model).simulate(Job("hidden", range(1, 801))))
    assert compute_max_z(build_statistics(values), build_statistics(np.array(expected))) < 4


class Recorder(stressdb.WordLearner):
    """Counts the words of input In1 in X, and those of In2 in Y."""

    def update(self, values, word, random):
        return values + np.array([word.input == "In1", word.input == "In2"])


def test_user_learner_hears_one_word_in_each_step_and_inputs_without_frequencies_are_equally_frequent():
    Path("bare.csv").write_text("input,output,X,Y\nIn1,A,0,1\nIn1,B,1,0\nIn2,C,0,2\nIn2,D,1,0\n")
    settings = {"learning.algorithm": Recorder, "agents.count": 3, "words": 40, "checkpoints": 4}
    settings["languages.partial"] = {"rule": "table", "forms": {"In1": "A"}}
    counts = simulate("bare.csv", settings, "none", 10).weight_trajectories
    assert (counts.sum(axis=2) == [0, 10, 20, 30, 40]).all()
    assert counts[:, -1, 0].mean() == pytest.approx(20, abs=2)


def test_ring_is_the_network_of_adjacent_agents():
    Path("ring.csv").write_text("Agent\tNeighbour\n" + "".join(f"{agent}\t{agent % 5 + 1}\n" for agent in range(1, 6)))
    ring, file, complete = (
        simulate("gang.csv", {"agents.count": 5, "agents.network": network, "words": 30}, "none", 3).weights
        for network in ("ring", "ring.csv", "complete")
    )
    assert np.array_equal(ring, file)
    assert not np.array_equal(ring, complete)


@pytest.mark.parametrize("algorithm", ["maxent", "noisy-hg", "edl"])
@pytest.mark.parametrize(
    "settings",
    [
        {"agents.count": 3, "channel.noise": 0.1},
        {"agents.count": 3, "agents.network": "network.csv", "channel.file": "channel.csv"},
        {"chains.size": 4, "chains.parents": 3, "chains.generations": 3, "chains.start": "random"},
    ],
    ids=["agents", "network", "population"],
)
def test_result_does_not_depend_on_batches_or_checkpoints(algorithm, settings):
    settings = {"learning.algorithm": algorithm, "words": 15, "typology.factorial": "ot", "checkpoints": 3, **settings}
    study, model = load_and_compile("hidden.csv", settings)
    simulator, teacher = Simulator(study, model), study.placeholder_teacher
    whole, part = (simulator.simulate(Job(teacher, replicates)) for replicates in (range(1, 5), range(3, 4)))
    members = slice(2 * study.member_count, 3 * study.member_count)
    for name in ("weights", "final_sse", "learned", "success", "words_to_criterion"):
        assert np.array_equal(getattr(whole, name)[:, members], getattr(part, name))
    assert np.array_equal(simulate("hidden.csv", settings | {"checkpoints": 1}, teacher, 4).weights, whole.weights)


def test_population_of_one_is_a_chain():
    settings = {"chains.generations": 4, "words": 100, "chains.transmit": "forms"}
    chain, population = (
        simulate("windows", settings | extra, "window-right-3", 5)
        for extra in ({}, {"chains.size": 1, "channel.noise": 0})
    )
    assert all(
        np.array_equal(getattr(chain, field.name), getattr(population, field.name)) for field in fields(chain)[1:]
    )


def test_success_in_a_chain_does_not_depend_on_later_generations():
    settings = {
        "learning.algorithm": "noisy-hg",
        "outcome.criterion": 0.7,
        "words": 300,
        "checkpoints": 6,
        **RANDOM_START,
    }
    short, long = (
        simulate("gang.csv", settings | {"chains.generations": count, "chains.transmit": "distribution"}, "gang", 20)
        for count in (1, 2)
    )
    assert np.array_equal(short.words_to_criterion[0], long.words_to_criterion[0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"chains.size": 2, "chains.parents": 3}, r"chains.parents \(3\) is above chains.size \(2\)"),
        ({"chains.size": 10_001}, "less than or equal to 10000"),
        ({"chains.size": 10_000, "chains.generations": 1_000, "learners": 1}, "weights for each population"),
        ({"chains.size": 3, "chains.parents": 2}, "needs chains.generations above 1"),
        ({"agents.count": 1}, "greater than or equal to 2"),
        ({"agents.network": "ring"}, "agents.network needs agents.count"),
        ({"agents.count": 2, "agents.network": "rign"}, 'must be "complete", "ring" or a file'),
        ({"agents.count": 2, "chains.generations": 2}, "cannot be combined with chains.generations"),
        ({"agents.count": 2, "teachers": "gang"}, "teachers must be empty if agents.count is set"),
        ({"agents.count": 2, "learning.stop_every": 5}, "cannot be combined with learning.stop_every"),
        ({"agents.count": 2, "learning.algorithm": "maxent-batch"}, "one word at a time"),
        ({"agents.count": 2, "agents.network": "network.csv"}, "line 3: '3' is no agent"),
        ({"agents.count": 4, "agents.network": "network.csv"}, "no one to hear: 4"),
        ({"agents.count": 2, "agents.network": "channel.csv"}, "must have the headings `agent, neighbor`"),
        ({"channel.noise": 0.1, "channel.file": "channel.csv"}, "cannot both be set"),
        ({"channel.noise": 0.1, "learning.algorithm": "maxent-fit"}, "needs a learner that hears words"),
        ({"channel.file": "channel.csv"}, "line 2: unknown overt form 'd'. Did you mean 'D'"),
        ({"learning.range": "0,5"}, "learning.range would have no effect"),
        ({"learning.initial": "uniform", "learning.range": [-1, 5]}, r"at least learning.floor \(0\)"),
        ({"learning.initial": "uniform", "learning.range": [5, 1]}, r"must be \[low, high\]"),
    ],
)
def test_contradictory_settings_are_rejected(settings, message):
    with pytest.raises(stressdb.StressdbError, match=message):
        stressdb.run("gang.csv", settings, mirror=False)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (",A,C,0.1", "not both overt forms of any one input"),
        ("In2,A,B,0.1", "not both overt forms of that input"),
        ("In3,A,B,0.1", "unknown input 'In3'"),
        (",A,B,10", "add up to 10"),
        (",A,B,0.1\n,A,A,0.5", "add up to 0.6"),
        (",A,B,0.1\nIn1,A,B,0.2", "an earlier row has this confusion"),
        (",A,B,-0.1", "a number of 0 or more"),
    ],
)
def test_invalid_channel_file_is_rejected(rows, message):
    Path("channel.csv").write_text(f"input,form,heard,probability\n{rows}\n")
    with pytest.raises(stressdb.StressdbError, match=message):
        load_and_compile("gang.csv", {"channel.file": "channel.csv"})


def test_run_keeps_its_network_and_channel_after_the_files_are_deleted():
    settings = {"agents.count": 3, "words": 20, "channel.file": "channel.csv", **NETWORK}
    expected = simulate("hidden.csv", settings, "none", 4).weights[0]
    run = stressdb.run("hidden.csv", settings | {"learners": 2}, mirror=False)
    for name in ("channel.csv", "network.csv"):
        Path(name).unlink()
    extended = stressdb.extend(run, 2, mirror=False)
    stored = stressdb.sql(
        f"SELECT weight FROM weights WHERE run_id = {extended.id} ORDER BY learner, member, constraint_name"
    )
    assert np.array_equal(stored.weight, expected.ravel())
