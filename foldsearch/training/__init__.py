"""Builds the shipped models. Needs the `train` extra; a search never imports it."""
