"""What each command does. `cli` imports one only when it is called, so that start-up stays quick."""
