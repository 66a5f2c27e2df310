"""Test the published claims of the two papers by Robert Staubs against simulations."""
