"""Reading and writing what the stages make."""
