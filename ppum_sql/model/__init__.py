"""Frozen data that the other packages exchange. Nothing here touches a database or a kernel."""
