"""PrefixSpan with pseudo-projection, for frequent and for high-utility sequential patterns."""
