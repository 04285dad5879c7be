// Files of kernels often include this header without using it.
#pragma once

#include <cuda_runtime.h>

#pragma message "cuBLAS is not part of ndrange, so <cublas_v2.h> declares nothing"
