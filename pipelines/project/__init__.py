"""A workspace as a DVC project: making one, finding one, keeping it current and reproducing it."""
