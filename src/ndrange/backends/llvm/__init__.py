"""LLVM text for scalar code: the pieces that every LLVM target shares, and the CPU, NVPTX and AMDGPU dialects."""
