"""The race sanitizer: unordered accesses within a launch and between queues, and divergence. See docs/races.md."""
