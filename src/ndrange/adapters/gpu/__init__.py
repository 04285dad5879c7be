"""One adapter for the drivers that follow CUDA's interface, each described by a table of symbols."""
