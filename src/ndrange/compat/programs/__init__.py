"""Whole CUDA and HIP programs: built with the clang in `ziglang`, and run in this process over the runtime.

`recipe` reads a command line, `build` makes a shared library and device programs of it, and `process` runs them. The
library holds `shim.cpp`, which passes each call of the runtime API to a function of the package `api`.
"""
