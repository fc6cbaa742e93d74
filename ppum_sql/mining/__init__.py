"""Arrays in, patterns out. Nothing here sees a connection."""
