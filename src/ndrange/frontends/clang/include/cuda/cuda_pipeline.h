// A thread's own asynchronous copies, which are done at once.
#pragma once

#include <ndrange/device.h>

__ND_DEVICE void __pipeline_memcpy_async(void *to, const void *from, size_t bytes, size_t zeros = 0) {
    memcpy(to, from, bytes - zeros);
    memset((char *)to + bytes - zeros, 0, zeros);
}
__ND_DEVICE void __pipeline_commit() {}
__ND_DEVICE void __pipeline_wait_prior(size_t) {}
