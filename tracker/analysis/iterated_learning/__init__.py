"""A run's languages as a Markov chain over generations, and the attested counts to which the chain is fitted."""
