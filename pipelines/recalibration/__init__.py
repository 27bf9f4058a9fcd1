"""Recalibrating a simulator against the robot, and handing the result to the pipeline."""
