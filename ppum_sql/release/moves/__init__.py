"""Moves in the database: the baskets between which lines may move, the edits, and the totals that they keep."""
