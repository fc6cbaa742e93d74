"""The story of a run: its options, then preflight, decide, write, confirm and record."""
