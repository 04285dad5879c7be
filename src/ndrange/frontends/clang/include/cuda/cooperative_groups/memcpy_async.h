// Copies that the threads of a group share.
#pragma once

#include <cooperative_groups.h>
#include <ndrange/copies.h>

namespace cooperative_groups {

template <class _Group, class _T, class _Size>
__ND_DEVICE void memcpy_async(const _Group &group, _T *to, const void *from, _Size bytes) {
    __ndrange::copy(group, to, from, bytes);
}

template <class _Group, class _T, class _ToCount, class _FromCount>
__ND_DEVICE void memcpy_async(const _Group &group, _T *to, _ToCount room, const _T *from, _FromCount count) {
    __ndrange::copy(group, to, from, min(size_t(room), size_t(count)) * sizeof(_T));
}

template <class _Group> __ND_DEVICE void wait(const _Group &group) { group.sync(); }
template <unsigned _Stages, class _Group> __ND_DEVICE void wait_prior(const _Group &group) { group.sync(); }

} // namespace cooperative_groups
