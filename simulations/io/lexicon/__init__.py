"""Read word lists: their layout, their notation, and the syllables and stresses of each word."""
