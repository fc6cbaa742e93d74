"""The lines together with the tables of their baskets and items, and users' SQL over all three."""
