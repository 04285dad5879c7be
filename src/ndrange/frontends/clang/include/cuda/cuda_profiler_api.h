// The profiler is started and stopped through the runtime API.
#pragma once

#include <cuda_runtime_api.h>
