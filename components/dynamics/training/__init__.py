"""Training the networks in Lightning."""
