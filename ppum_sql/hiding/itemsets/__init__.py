"""Hiding itemsets by utility."""
