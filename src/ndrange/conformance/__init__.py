"""The conformance suite: each documented behaviour and error of the runtime, as a check that any device must pass.

It uses only the public interface and needs no test framework. `ndrange conformance` runs it.
"""
