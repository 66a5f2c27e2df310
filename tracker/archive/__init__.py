"""Archives: self-contained files of runs, which any store can import."""
