"""The device code of the sanitizers."""
