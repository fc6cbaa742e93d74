"""`optimize` under cover: each secret loses a fair sample of its baskets, so the rest look as they did."""
