// Copies that the threads of a group share.
#pragma once

#include <cooperative_groups.h>
#include <ndrange/copies.h>

namespace cooperative_groups {

template <class Group, class T, class Size>
__ND_DEVICE void memcpy_async(const Group &group, T *to, const void *from, Size bytes) {
    __ndrange::copy(group, to, from, bytes);
}

template <class Group, class T, class ToCount, class FromCount>
__ND_DEVICE void memcpy_async(const Group &group, T *to, ToCount room, const T *from, FromCount count) {
    __ndrange::copy(group, to, from, min(size_t(room), size_t(count)) * sizeof(T));
}

template <class Group> __ND_DEVICE void wait(const Group &group) { group.sync(); }
template <unsigned Stages, class Group> __ND_DEVICE void wait_prior(const Group &group) { group.sync(); }

} // namespace cooperative_groups
