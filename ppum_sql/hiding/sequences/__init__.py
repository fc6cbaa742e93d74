"""Hiding sequential patterns, by support or by utility."""
