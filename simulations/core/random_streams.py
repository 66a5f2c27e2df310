"""Counter-based random streams, one for each learner and purpose.

A stream is a key, and its n-th draw is a hash of the key and n. A learner's draws therefore depend only on the seed,
the teacher's name, the learner's ID and the generation, and not on which other learners are simulated.
"""

import hashlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stressdb.simulations.core.tableaux import Floats, Integers

Keys = NDArray[np.uint64]


def mix_bits(bits: Any) -> Any:
    """Apply the output function of SplitMix64 (Steele, Lea and Flood 2014; Stafford's constants)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def hash_counter(counter: Any) -> Any:
    """Hash a draw's index, so that `mix_bits(key ^ hash_counter(n))` is a stream's n-th draw."""
    return mix_bits((counter + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15))


class Streams(NamedTuple):
    """The streams of a set of learners in one generation. Each `purpose`, such as "words", has a separate stream."""

    seed: int
    teacher: str
    learners: range | Integers
    generation: int

    def select_learner(self, index: int) -> Streams:
        """Return the streams of the learner at the zero-based `index` in `learners`."""
        return self._replace(learners=self.learners[index : index + 1])

    def select_learners(self, indices: Integers) -> Streams:
        return self._replace(learners=np.array(self.learners)[indices])

    def keys(self, purpose: str) -> Keys:
        """Return each learner's key for `purpose`. A key can also seed `numpy.random.default_rng`."""
        digest = hashlib.sha256(f"{self.seed}/{self.generation}/{purpose}/{self.teacher}".encode()).digest()
        learner_ids = np.array(self.learners, dtype=np.uint64)
        keys: Keys = mix_bits(np.frombuffer(digest[:8], dtype="<u8") ^ hash_counter(learner_ids))
        return keys

    def uniforms(self, purpose: str, count: int) -> Floats:
        """Return learners × `count`: the first draws of each learner's stream, in the open interval (0, 1)."""
        return self.draw_uniforms_at(purpose, np.arange(count))

    def draw_uniforms_at(self, purpose: str, counters: Integers) -> Floats:
        """Return learners × `counters`: the draws at these zero-based indices of each learner's stream."""
        bits = mix_bits(self.keys(purpose)[:, None] ^ hash_counter(counters.astype(np.uint64)))
        draws: Floats = ((bits >> np.uint64(12)) + 0.5) / 2.0**52
        return draws
