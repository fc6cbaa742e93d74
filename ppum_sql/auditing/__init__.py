"""Could a recipient pick the secrets out? Arrays in, verdicts out."""
