"""The race sanitizer's kernel code. Each function takes what is known at compile time first."""
