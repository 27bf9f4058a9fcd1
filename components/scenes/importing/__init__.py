"""From a lab's recording to a scene's folder. `conversion` has the steps in order."""
