// All that device code sees without an #include. It needs no standard header, so that it is read quickly.
#pragma once

#ifndef __CUDA__
#error "this header is for CUDA source: give the file the suffix .cu, or pass -x cu"
#endif

#include <ndrange/base.h>

#include <assert.h>
#include <ndrange/atomics.h>
#include <ndrange/integers.h>
#include <ndrange/math.h>
#include <ndrange/memory.h>
#include <ndrange/threads.h>
#include <ndrange/vectors.h>
