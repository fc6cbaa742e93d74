"""Items in the user's own words: by name, or by what they have in common."""
