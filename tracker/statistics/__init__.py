"""Statistics on arrays: Markov chains, intervals and tests. Nothing here reads a store."""
