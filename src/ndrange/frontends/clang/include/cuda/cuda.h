// Programs include this header for the runtime API. The driver API is not provided.
#pragma once

#include <cuda_runtime.h>

#define CUDA_VERSION CUDART_VERSION
