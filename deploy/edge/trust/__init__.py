"""Whether the model can be trusted in this cycle, and with what weight."""
