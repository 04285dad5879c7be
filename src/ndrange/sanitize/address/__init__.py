"""The address sanitizer: bounds, lifetimes, alignment and leaks. It keeps nothing per byte."""
