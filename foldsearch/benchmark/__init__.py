"""Measures how well ranked hits agree with a classification."""
