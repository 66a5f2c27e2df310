"""References for mixed-effects MaxEnt: the marginal likelihood by quadrature, and lme4's glmer."""

import json
import subprocess
from pathlib import Path

import numpy as np
from scipy.special import logsumexp

GLMER_SCRIPT = """
suppressMessages(library(lme4))
arguments <- commandArgs(TRUE)
start <- proc.time()
fit <- glmer(as.formula(arguments[2]), read.csv(arguments[1]), binomial)
errors <- sqrt(diag(vcov(fit)))
seconds <- sum((proc.time() - start)[1:2])
constant <- sum(lchoose(rowSums(fit@frame[[1]]), fit@frame[[1]][, 1]))
effects <- as.data.frame(VarCorr(fit))
format_list <- function(values) paste0("[", paste(format(values, digits = 10), collapse = ","), "]")
cat(sprintf('{"weights": %s, "errors": %s, "sds": %s, "effects": [%s], "log_likelihood": %.8f, "seconds": %f}',
    format_list(fixef(fit)), format_list(errors), format_list(effects$sdcor),
    paste0('"', sub("[.][0-9]+$", "", effects$grp), " ", effects$var1, '"', collapse = ","),
    logLik(fit) - constant, seconds))
"""


def prepare_glmer(table, effects, slopes=()):
    """Write a two-candidate `Experiment` table for glmer, and return the command that fits it and prints JSON.

    `effects` and `slopes` are (column, constraint) pairs. R's names for the constraints have no asterisk.
    """
    first, second = (table[table.output == name].reset_index(drop=True) for name in ("c0", "c1"))
    constraints = [name for name in table if name.startswith("*")]
    differences = (second[constraints] - first[constraints]).rename(columns=lambda name: name[1:])
    data = first.drop(columns=constraints).join(differences).assign(failures=second.frequency)
    data.to_csv("glmer.csv", index=False)
    Path("glmer.R").write_text(GLMER_SCRIPT)
    terms = [*differences, *(f"{name[1:]}:{column}" for column, name in slopes)]
    terms += [f"(0 + {name[1:]} | {column})" for column, name in effects]
    return ["Rscript", "glmer.R", "glmer.csv", f"cbind(frequency, failures) ~ 0 + {' + '.join(terms)}"]


def run_glmer(command):
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def compute_form_probabilities(violations, weights, form_of_candidate):
    """Return words × forms, from words × candidates × constraints."""
    odds = np.exp(-violations @ weights)
    return odds @ np.eye(max(form_of_candidate) + 1)[form_of_candidate] / odds.sum(axis=1, keepdims=True)


def integrate_log_likelihood(violations, counts, weights, sd, form_of_candidate):
    """The marginal log likelihood of `counts` (speakers × words × forms), if weight 0 varies by speaker."""
    grid = np.linspace(-7, 7, 281)
    log_densities = -(grid**2) / 2 - logsumexp(-(grid**2) / 2)
    offsets = np.outer(sd * grid, np.eye(len(weights))[0])
    probabilities = np.array(
        [compute_form_probabilities(violations, row, form_of_candidate) for row in weights + offsets]
    )
    return logsumexp(np.einsum("swf,gwf->sg", counts, np.log(probabilities)) + log_densities, axis=1).sum()
