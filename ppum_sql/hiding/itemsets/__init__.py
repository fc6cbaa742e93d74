"""Hiding itemsets."""

from ppum_sql.hiding.itemsets.census import containments, utilities
from ppum_sql.hiding.itemsets.strategies import solve

__all__ = ["containments", "solve", "utilities"]
