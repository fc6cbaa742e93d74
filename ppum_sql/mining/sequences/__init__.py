"""PrefixSpan with pseudo-projection, for frequent and for high-utility sequential patterns."""

from ppum_sql.mining.sequences.search import search_sequences

__all__ = ["search_sequences"]
