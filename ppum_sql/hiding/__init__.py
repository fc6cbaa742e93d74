"""Arrays and targets in, a plan out. Nothing here sees a connection."""
