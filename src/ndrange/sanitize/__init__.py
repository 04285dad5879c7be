"""The sanitizers: passes that add checks to a kernel, and the host code that feeds them and explains what they find.

A sanitizer is a package here with two halves, so that a cached kernel needs no compiler:

- `NAME.passes` has `mark(function, is_library)` and `instrument(subject, variant)`; see `instrument` and `subject`.
  Device code that it calls by name lives in `ndrange.library.sanitize`.
- `NAME.host` has `SANITIZER`, a subclass of `protocol.Sanitizer`.

A checked kernel is an ordinary module with more parameters, so the cache, the traits and every back end apply to it
unchanged. Bounds are checked under any choice of sanitizers, since the shadow of an access must be in range too.
"""

SANITIZERS = ("address", "memory", "race")  # in the order in which they instrument
STACK_GROWTH = 6  # checks about triple the frames of a recursive kernel on a GPU
