"""What a recipient has been given: which baskets, under which secrets, and in which periods."""
