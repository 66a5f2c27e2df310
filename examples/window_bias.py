"""Does the bias toward small stress windows survive several teachers, interaction and a noisy channel?

    python examples/window_bias.py

It stores one run of `windows` for each model of transmission, and prints the share of the windows that have two or
three syllables. docs/populations.md has the results.
"""

import pandas as pd

import stressdb

SIDES, SMALL_SIZES, LARGE_SIZES = ["left", "right"], [2, 3], [4, 5, 6, 7, 8]
GROUPS = {
    "languages.window-{side}-{size}": {"rule": "window", "side": SIDES, "size": SMALL_SIZES, "group": "small"},
    "languages.large-window-{side}-{size}": {"rule": "window", "side": SIDES, "size": LARGE_SIZES, "group": "large"},
    "typology.counts": {},
    "typology.gap": [],
    "checkpoints": 1,
}
TEACHERS = [f"window-{side}-{size}" for side in SIDES for size in SMALL_SIZES]
TEACHERS += [f"large-window-{side}-{size}" for side in SIDES for size in LARGE_SIZES]
POPULATIONS = {"teachers": TEACHERS, "learners": 10, "chains.size": 10, "chains.generations": 100}
AGENTS = {"agents.count": 10, "learners": 500, "words": 50_000}
NOISE = {"channel.noise": 0.05}
MODELS = {
    "One parent": POPULATIONS,
    "Three parents": POPULATIONS | {"chains.parents": 3},
    "One parent, noise": POPULATIONS | NOISE,
    "Three parents, noise": POPULATIONS | {"chains.parents": 3} | NOISE,
    "Agents": AGENTS,
    "Agents, noise": AGENTS | NOISE,
}


def measure_small_windows(name: str, settings: dict[str, object]) -> dict[str, object]:
    run = stressdb.run("windows", GROUPS | settings, note=name, mirror=False)
    study = run.study
    shares = run.generations([0, study.words] if "agents.count" in settings else [1, study.chains.generations])
    first, last = shares[shares.group == "small"].itertuples()
    windows = shares.members.iloc[-2:].sum() / (study.learners * max(1, len(study.teachers)) * 10)
    return {
        "model": name,
        "first": first.share,
        "last": last.share,
        "low": last.low,
        "high": last.high,
        "windows": windows,
    }


if __name__ == "__main__":
    print(pd.DataFrame([measure_small_windows(*model) for model in MODELS.items()]).round(3).to_string(index=False))
