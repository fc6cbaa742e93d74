"""From the source's rows to those that leave: the working copy, its edits, and what earlier handovers demand."""
