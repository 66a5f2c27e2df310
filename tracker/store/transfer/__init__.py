"""Copy runs out of a store and into another, as Arrow tables."""
