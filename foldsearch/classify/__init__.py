"""Classifies sequences into a user's own classes."""
