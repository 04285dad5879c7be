"""Changes to the IR, one pass a file. Each takes valid IR and leaves valid IR."""
