"""The Prefect flow, and the processes around it."""
