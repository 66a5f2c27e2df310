"""Create small runs of populations and agents on a tableau with a gang effect."""

from pathlib import Path

import stressdb

TABLEAU = "input,output,frequency,X,Y\none,a,{},0,1\none,b,{},1,0\ntwo,c,{},0,2\ntwo,d,{},1,0\n"
BASE_SETTINGS = {"learners": 12, "words": 60, "checkpoints": 3, "typology.factorial": "hg"}
POPULATIONS = {"chains.size": 4, "chains.parents": 2, "chains.generations": 3, "channel.noise": 0.1}
AGENTS = {"agents.count": 3, "learning.initial": "uniform"}


def write_tableau(has_frequencies=True):
    Path("pairs.csv").write_text(TABLEAU.format(*((1, 0, 0, 1) if has_frequencies else [""] * 4)))
    return "pairs.csv"


def run_pairs(settings, has_frequencies=True, **options):
    return stressdb.run(write_tableau(has_frequencies), BASE_SETTINGS | settings, **{"mirror": False} | options)
