"""Hiding by moving lines: the planner chooses which leave their baskets, and this package where they go."""
