"""Compile and simulate studies without a store."""

import numpy as np

from stressdb.simulations.core.tableaux import Tableaux
from stressdb.simulations.engine.batches import Job, Simulator
from stressdb.simulations.engine.compiler import compile_study
from stressdb.simulations.engine.study_loading import load_study


def load_and_compile(source="windows", settings=None):
    return compile_study(load_study(source, settings))


def build_study_model(source="windows", settings=None):
    return load_and_compile(source, settings)[1]


def simulate(source, settings, teacher, learners):
    return Simulator(*load_and_compile(source, settings)).simulate(Job(teacher, range(1, learners + 1)))


def get_language_forms(model, language):
    """Return a categorical language's overt form for each input."""
    form_indices = np.flatnonzero(model.probabilities[model.get_language_index(language)])
    return {
        model.tableaux.inputs[model.tableaux.input_of_form[form]]: model.tableaux.forms[form] for form in form_indices
    }


def compute_max_z(first_sample, second_sample):
    """Return the largest two-sample z statistic among the column means."""
    error = np.sqrt(first_sample.var(axis=0) / len(first_sample) + second_sample.var(axis=0) / len(second_sample))
    return (np.abs(first_sample.mean(axis=0) - second_sample.mean(axis=0)) / (error + 1e-9)).max()


def build_tableaux_from_rows(*columns):
    """Build tableaux from the constraint names, and each candidate's input, form, name and violations."""
    return Tableaux.from_rows(*columns)[0]
