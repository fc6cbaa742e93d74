"""The HTML report. Nothing here sees a connection."""
