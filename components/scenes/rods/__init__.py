"""A rope or cable with markers on it, as an elastic rod that is identified from its recordings."""
