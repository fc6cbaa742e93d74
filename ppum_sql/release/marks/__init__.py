"""The guard against released columns that would give the edits away."""
