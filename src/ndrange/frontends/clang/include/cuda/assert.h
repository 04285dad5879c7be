// In device code a failed `assert` is a fault of the launch. Like the standard header, this one has no guard.
#ifndef __CUDA_ARCH__
#ifdef __CUDA__ // the host's side checks device code too
extern "C" __attribute__((device)) void __assert_fail(const char *, const char *, unsigned, const char *);
#endif
#include_next <assert.h>
#else
#undef assert
#ifdef NDEBUG
#define assert(...) void()
#else
#define assert(...)                                                                                                    \
    (__builtin_is_constant_evaluated()                                                                                 \
         ? void()                                                                                                      \
         : __nd<void>("op.check kind=assert", "message=assertion `" #__VA_ARGS__ "` failed", bool(__VA_ARGS__)))
#endif
#endif
