// The runtime API. CUDA source also gets the device's functions, and the standard headers that nvcc includes.
#pragma once

#define __CUDA_RUNTIME_H__ // programs test for it

#ifdef __CUDA__
#include <ndrange/device.h>
#endif

#include <cuda_runtime_api.h>
#include <limits.h>
#include <stddef.h>

#ifdef __CUDA__
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmath>
#include <cstdlib>
#include <new>

// nvcc gives the host these too.
template <int = 0> inline float rsqrtf(float x) { return 1 / sqrtf(x); }
template <int = 0> inline double rsqrt(double x) { return 1 / sqrt(x); }
#endif

#ifdef __cplusplus
#include <ndrange/api_overloads.h>
#endif
