// HIP is CUDA under other names, with warps of 32 lanes.
#pragma once

#include <hip/device_functions.h>
#include <hip/hip_runtime_api.h>

#include <stdint.h>
#include <stdio.h>

#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(symbol) symbol
#define hipLaunchKernelGGL(kernel, grid, block, shared, stream, ...)                                                   \
    kernel<<<grid, block, shared, stream>>>(__VA_ARGS__)
