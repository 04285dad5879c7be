"""Write a GPU-style kernel once; run it fast on the CPU or a GPU."""
