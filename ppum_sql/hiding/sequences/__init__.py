"""Hiding sequential patterns, by support or by utility."""

from ppum_sql.hiding.sequences.census import containments, utilities
from ppum_sql.hiding.sequences.strategies import solve

__all__ = ["containments", "solve", "utilities"]
