"""Reference implementation of Expectation Driven Learning (Jarosz 2015). The compiled learner must agree with it.

A grammar maps each pair of constraint indices to the probability that the first outranks the second.
"""

SAMPLE_COUNT = 50
EPSILON = 0.0001


def draw_ranking(grammar, random, fixed=None):
    """Return the constraint indices, highest first. `fixed` is a (higher, lower) pair that is ordered first."""
    constraints = sorted({constraint for pair in grammar for constraint in pair})
    outranks = {fixed} if fixed else set()
    for first, second in random.sample(list(grammar), len(grammar)):
        if (first, second) not in outranks and (second, first) not in outranks:
            higher, lower = (first, second) if random.random() < grammar[first, second] else (second, first)
            above = [higher] + [dominator for dominator, dominated in outranks if dominated == higher]
            below = [lower] + [dominated for dominator, dominated in outranks if dominator == lower]
            outranks |= {(dominator, dominated) for dominator in above for dominated in below}
    return sorted(constraints, key=lambda constraint: sum(lower == constraint for _, lower in outranks))


def sample_form(tableaux, input_index, ranking, random):
    """Return the overt form of an input's optimal candidate. Ties are broken uniformly at random."""
    first, stop = tableaux.first_row[input_index : input_index + 2]
    violations = tableaux.violations[first:stop, ranking].tolist()
    best = min(violations)
    return tableaux.form_of_candidate[
        first + random.choice([row for row, profile in enumerate(violations) if profile == best])
    ]


def estimate_posteriors(tableaux, grammar, forms, random):
    """For each pair, estimate q given each of `forms`, which share one sample of rankings."""
    estimates = {}
    for pair, p in grammar.items():
        matches = []
        for fixed in (pair, pair[::-1]):
            rankings = [draw_ranking(grammar, random, fixed) for _ in range(SAMPLE_COUNT)]
            matches.append(
                [
                    sum(
                        sample_form(tableaux, tableaux.input_of_form[form], ranking, random) == form
                        for ranking in rankings
                    )
                    for form in forms
                ]
            )
        estimates[pair] = [
            (m + EPSILON) * p / ((m + EPSILON) * p + (reversed_m + EPSILON) * (1 - p))
            for m, reversed_m in zip(*matches, strict=True)
        ]
    return estimates


def apply_online_step(tableaux, grammar, word_probabilities, rate, random):
    """`word_probabilities` has the probability that a sampled word is each overt form."""
    q = estimate_posteriors(
        tableaux, grammar, random.choices(range(len(word_probabilities)), word_probabilities), random
    )
    return {pair: p + rate * (q[pair][0] - p) for pair, p in grammar.items()}


def apply_batch_step(tableaux, grammar, word_probabilities, random):
    forms = word_probabilities.nonzero()[0]
    return {
        pair: word_probabilities[forms] @ q for pair, q in estimate_posteriors(tableaux, grammar, forms, random).items()
    }
