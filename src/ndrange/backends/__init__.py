"""From the IR to code for a target."""
