"""The networks in PyTorch, and their export."""
