"""What only CUDA's headers and inline PTX call. Where NVIDIA's hardware has an instruction, it is used there."""
