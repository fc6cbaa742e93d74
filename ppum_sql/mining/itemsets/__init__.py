"""Exact high-utility itemsets by pseudo-projected prefix growth."""
