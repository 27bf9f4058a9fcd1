"""The rules of the sealed set: who has looked at it, when it retires, and what its scores mean."""
