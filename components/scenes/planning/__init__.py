"""Using a trained scene: planning motions in it, and an environment for reinforcement learning."""
