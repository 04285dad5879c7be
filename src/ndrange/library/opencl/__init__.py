"""The built-ins that only OpenCL has. Each takes scalars; `frontends.builtins` maps them over vectors."""
