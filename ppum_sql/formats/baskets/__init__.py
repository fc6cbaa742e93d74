"""Files that have a basket to a row: across its cells, as a list in one cell, or one-hot."""
