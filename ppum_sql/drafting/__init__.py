"""The first draft of a policy: what a table holds, a threshold, and the bundles worth hiding."""
