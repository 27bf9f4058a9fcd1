"""The test problems on which ASBI is measured."""
