"""The judge of the maintenance monitor: detection beside three baselines, and counterfactuals against truth."""
