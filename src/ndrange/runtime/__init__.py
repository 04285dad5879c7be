"""The public objects. Arguments are checked here, once, so that misuse reads the same on every device."""
