"""Reading and measuring the user's tables. Nothing here changes them."""
