"""Recording what a gate saw, without slowing its control loop."""
