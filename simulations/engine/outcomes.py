"""Classify a learner's outcome: the study's language nearest to its final grammar, with no limit on the distance."""

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse, special

from stressdb.simulations.config.settings import Outcome
from stressdb.simulations.core.model import Model
from stressdb.simulations.core.random_streams import Streams
from stressdb.simulations.core.tableaux import Floats, Integers

NO_OUTCOME = -1
"""The outcome in a study that has only one language."""
_TIE_TOLERANCE = 1e-11
PRUNING_LANGUAGE_COUNT = 64
"""The number of languages that are scored first, to obtain a lower bound that prunes the others."""


def compute_input_weights(settings: Outcome, frequencies: Floats) -> Floats:
    """Return each input's weight in the distance to a language, given the teacher's input `frequencies`."""
    return frequencies if settings.likelihood == "tokens" else (frequencies > 0).astype(float)


class OutcomeClassifier:
    """Finds the language at the minimum distance from a grammar, weighting the inputs by `input_weights`.

    Forms that are always equiprobable share a row of log odds. `row_of_form` has each form's row index.
    """

    def __init__(self, model: Model, settings: Outcome, input_weights: Floats, row_of_form: Integers) -> None:
        self.model, self.settings, self.row_of_form = model, settings, row_of_form
        self.is_untaught, entries = input_weights == 0, model.sparse_probabilities
        inputs = model.tableaux.input_of_form[entries.col]
        self.has_form = np.zeros((len(model.languages), len(input_weights)), dtype=bool)
        self.has_form[entries.row, inputs] = True
        # A language's score is linear in a grammar's log odds (−KL), or in its probabilities (−SSE / 2).
        intercept_terms = special.entr(entries.data) if settings.distance == "kl" else entries.data**2 / -2
        self.intercepts = np.bincount(entries.row, intercept_terms * input_weights[inputs], len(model.languages))
        lacks_taught_input = (~self.has_form & ~self.is_untaught).any(axis=1)
        is_duplicate = np.array([language.same_as is not None for language in model.languages])
        self.intercepts[lacks_taught_input | is_duplicate] = -np.inf
        is_taught = input_weights[inputs] > 0
        coefficients = (entries.data * input_weights[inputs])[is_taught]
        languages, forms = entries.row[is_taught], entries.col[is_taught]
        self.feature_of_form = row_of_form if settings.distance == "kl" else np.arange(len(row_of_form))
        self.form_coefficients = sparse.csr_array((coefficients, (languages, forms)), shape=entries.shape)
        self.feature_coefficients = sparse.csr_array(
            (coefficients, (languages, self.feature_of_form[forms])),
            shape=(len(self.intercepts), self.feature_of_form.max() + 1),
        )

    def classify(self, log_odds: Floats, streams: Streams) -> Integers:
        """Return each learner's language index. `log_odds` is rows × learners, and `streams` break ties.

        Log odds are log probabilities plus a constant for each input, which shifts all languages' scores equally.
        """
        uses_kl = self.settings.distance == "kl"
        features = log_odds if uses_kl else self._compute_probabilities(log_odds[self.row_of_form].T).T
        languages = self._prune_languages(features)
        is_best = _mask_row_maxima((self.feature_coefficients[languages] @ features).T + self.intercepts[languages])
        is_ever_best = is_best.any(axis=0)
        languages, is_best = languages[is_ever_best], is_best[:, is_ever_best]
        has_tie = is_best.sum(axis=1) > 1
        if self.settings.ties == "untaught" and self.is_untaught.any() and has_tie.any():
            score_untaught = self._score_untaught_by_kl if uses_kl else self._score_untaught_by_sse
            scores = score_untaught(log_odds[:, has_tie][self.row_of_form].T, languages)
            is_best[has_tie] = _mask_row_maxima(np.where(is_best[has_tie], scores, -np.inf))
        outcomes: Integers = languages[(is_best * streams.draw_uniforms_at("ties", languages)).argmax(axis=1)]
        return outcomes

    def _prune_languages(self, features: Floats) -> Integers:
        """Return the indices of the languages that can be nearest to a learner. Scoring thousands would be slow.

        A language's upper bound is its score if each form had its maximum value over the learners.
        """
        if len(self.intercepts) <= PRUNING_LANGUAGE_COUNT:
            return np.arange(len(self.intercepts))
        form_values = features[self.feature_of_form].T
        relative_values = (form_values - self.model.tableaux.broadcast_input_max(form_values)).T
        upper_bounds = self.form_coefficients @ relative_values.max(axis=1) + self.intercepts
        mean_scores = self.form_coefficients @ relative_values.mean(axis=1) + self.intercepts
        top_languages = np.argpartition(-mean_scores, PRUNING_LANGUAGE_COUNT)[:PRUNING_LANGUAGE_COUNT]
        top_scores = self.form_coefficients[top_languages] @ relative_values + self.intercepts[top_languages, None]
        # The margin is much larger than the tie tolerance and any rounding error.
        margin = 1e-9 * len(self.is_untaught) * (1 + np.abs(features).max())
        return np.flatnonzero(upper_bounds >= top_scores.max(axis=0).min() - margin)

    def _compute_probabilities(self, log_odds: Floats) -> Floats:
        tableaux = self.model.tableaux
        return tableaux.normalize_by_input(np.exp(np.maximum(log_odds - tableaux.broadcast_input_max(log_odds), -100)))

    def _score_untaught_by_sse(self, log_odds: Floats, languages: Integers) -> Floats:
        """Return learners × languages: −SSE / 2 over the untaught inputs, up to a constant.

        Where a language has no form for an input, it is given the uniform distribution.
        """
        inputs = self.model.tableaux.input_of_form
        uniform = ~self.has_form[languages][:, inputs] / np.diff(self.model.tableaux.first_form)[inputs]
        targets = (self.model.probabilities[languages] + uniform) * self.is_untaught[inputs]
        products = (sparse.csr_array(targets) @ self._compute_probabilities(log_odds).T).T
        return np.asarray(products - (targets**2).sum(axis=1) / 2)

    def _score_untaught_by_kl(self, log_odds: Floats, languages: Integers) -> Floats:
        """Return learners × languages: −KL divergence over the untaught inputs, each with weight 1.

        Where a language has no form for an input, it gets the score of a uniform grammar: −ln(form count).
        """
        tableaux = self.model.tableaux
        log_totals = np.logaddexp.reduceat(log_odds, tableaux.first_form[:-1], axis=1)
        targets = self.model.probabilities[languages] * self.is_untaught[tableaux.input_of_form]
        missing_scores = (~self.has_form[languages] & self.is_untaught) @ -np.log(np.diff(tableaux.first_form))
        log_likelihoods = (sparse.csr_array(targets) @ (log_odds - log_totals[:, tableaux.input_of_form]).T).T
        return np.asarray(log_likelihoods + special.entr(targets).sum(axis=1) + missing_scores)


def _mask_row_maxima(scores: Floats) -> NDArray[np.bool_]:
    """Return whether each score is its row's maximum, within `_TIE_TOLERANCE`."""
    maxima = scores.max(axis=1, keepdims=True)
    return np.asarray(scores >= maxima - _TIE_TOLERANCE * (1 + np.abs(maxima)))
