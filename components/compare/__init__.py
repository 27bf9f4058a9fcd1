"""Any two gates side by side: how they were built, and what they make of the same logs."""
