"""Problems on which the engine is measured, and the tentacle, which it recalibrates."""
