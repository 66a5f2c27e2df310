"""The training and sampling kernels, compiled by numba to SIMD code. They take and return arrays, and import only
`core`.

A *lane* is one element of a SIMD vector, and one instruction operates on all of a vector's 8, 16 or 32 lanes. In
training, a lane holds a candidate. In scoring, it holds a grammar, or one evaluation of a sample. A *word* is one
training token: an input and its overt form. An array named `first_x` holds offsets: item i owns the x's from
`first_x[i]` up to `first_x[i + 1]`.

The online MaxEnt kernel works as follows.

A *block* is one vector of an input's candidates. Padding lanes have a harmony of −∞. With 8 lanes:

    input 1   [c1 c2 c3 c4 c5 c6 c7 c8] [c9 c10 · · · · · ·]
    input 2   [c1 c2 c3 c4 ·  ·  ·  · ]

A candidate's *offset* is its block index × the vector width + its lane.

A *group* is up to 64 learners that process their n-th words together. Each stage runs for the entire group before the
next begins, so that the CPU can overlap the latencies of independent learners. The *queue* lists the learners that need
the next stage, and each stage filters it:

    every learner    draw a word, and a uniform variate that determines whether it causes a mismatch
         │           (most exit here: a cached bound excludes a mismatch)
    the queue        evaluate the word's candidates, and compute the probability of a mismatch
         │           (learners with no mismatch exit here)
    the queue        draw the parse and the produced candidate, and update the weights

The MaxEnt modules:

    maxent_kernel.py  the stages above
    maxent_agents.py  the same stages, for agents that speak to each other
    layout.py         tableaux as blocks, for training
    learner_group.py  a group's state and working arrays
    maxent_scores.py  SSE, accuracy, success and log odds of learned grammars
    form_classes.py   tableaux as equivalence classes of forms, for scoring

The modules for Stochastic OT, Noisy HG and Expectation Driven Learning:

    gla_kernel.py           the Gradual Learning Algorithm
    gla_agents.py           the same, for agents that speak to each other
    edl_kernel.py           Expectation Driven Learning
    edl_rankings.py         sampling of rankings from pairwise probabilities
    sampler.py              win counts and scores over a sample of evaluations
    vectorized_sampling.py  a faster win count, with one evaluation in each lane
    evaluation.py           one evaluation, in either theory
    ot_evaluation.py        the winners in Optimality Theory
    pooled_strata.py        the same, when the violations of equally ranked constraints are summed
    hg_evaluation.py        the winners in Harmonic Grammar
    hg_lines.py             the probabilities of Noisy HG, integrated along lines

The shared modules:

    training_arrays.py  the input of the training kernels
    interaction.py      who speaks to an agent, about which input, and what the agent hears
    arrays.py           array types, and the construction of sparse layouts
    random_numbers.py   uniform and normal variates
    alias_tables.py     constant-time sampling from a teacher's distribution
    lanes.py            SIMD vector types and primitives for numba
    loops.py            loops that LLVM does not unroll
    compilation.py      the compilation decorators, and the cache key
"""

GROUP_SIZE = 64
"""The maximum number of learners in a group, so that any subset fits in one 64-bit mask."""
