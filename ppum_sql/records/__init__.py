"""What this tool stores: the ppum schema, and the tables that it writes among the user's."""
