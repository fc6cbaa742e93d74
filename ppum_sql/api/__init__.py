"""The public functions. Each joins the database steps to the algorithms."""
