"""Database steps. Nothing here knows an algorithm."""
