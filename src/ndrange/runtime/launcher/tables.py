"""The format of a plan: a `PLAN`, then its `STEP`s, then the first state of its frame, then its `PREMISE`s.

The frame is a `COMMAND` followed by the launch's block. Steps write into a copy of it, and any of them can reject the
call. Python objects appear by address; the plan keeps them alive.
"""

from __future__ import annotations

import numpy as np

from ndrange.adapters.protocol import COMMAND
from ndrange.ir import premises

BLOCK = COMMAND.itemsize
MAX_FRAME_BYTES = 4096
MAX_ARRAYS = 64

# A step's subject starts as the call's argument number `source`, or as one of these.
CONSTANT, PREVIOUS, FRAME = -1, -2, -3

# What a step does with its subject.
(
    NOTHING,
    SAME,  # it is `first`
    WORD,  # its 8 bytes at `offset`, under the mask `second`, are `first`
    ENTRY,  # it is a dict, whose entry for the key `second` is `first`, or absent if that is 0
    ATTRIBUTE,  # its attribute named `second` is `first`, or absent if that is 0
    MEMBER,  # it is a set that holds `first`
    INTEGER,  # it is from `first` to `second`, and goes to `target` as `width` bytes
    FLOAT,  # it fits in a float of `width` bytes, and goes to `target`
    BYTES,  # its `width` bytes at `offset` go to `target`
    ARRAY,  # see below
    CALL,  # the callable `second` returns `first` for it
    TENSOR,  # see below
) = range(12)

# A TENSOR step takes another library's array on the DLPack device `offset`, with elements of the DLPack type `natural`.
# An ndarray like it becomes the subject. If `width` is 0, the callable `first` gives a capsule named `second`. Else the
# C function `first` describes the array, and the C function `second`, if any, must give the stream `target`.
MAX_TENSOR_RANK = 8

# An ARRAY step takes an ndarray of the dtype `dtype_object`, whose traits under the mask `second` are `first`. Its
# address goes to `target`. Unless `rank` is -1, it has that rank, and its extents and first `stride_count` strides
# follow, as `width` bytes each. The traits are NumPy's flags, those below, and its alignment up to `natural`.
DENSE_ROWS, SMALL = 1 << 16, 1 << 17
ALIGNMENT_SHIFT = 32

STEP_FIELDS = (
    "action",
    "source",
    "constant",
    "follow",  # if not 0, the subject becomes the pointer at this offset in it
    "expected_type",  # if not 0, the subject's exact type
    "first",
    "second",
    "offset",
    "target",
    "width",
    "dtype_object",
    "item_bytes",
    "rank",
    "stride_count",
    "natural",
    "written",
)
STEP = np.dtype([(name, "i8") for name in STEP_FIELDS])
PREMISE = np.dtype([(name, "i8") for name in premises.Step._fields])

MISALIGNED, OVERLAPPING = 1, 2

PLAN = np.dtype(
    [
        ("positional_count", "i8"),
        ("keywords", "i8"),  # a tuple of their names
        ("step_count", "i8"),
        ("frame_bytes", "i8"),
        ("premise_count", "i8"),
        ("facts", "i8"),  # MISALIGNED and OVERLAPPING, as they must be
        ("rank", "i8"),
        ("scale", "i8", 3),  # from what the steps wrote as the global size to the real one
        ("multiple", "i8", 3),  # what must divide that
        ("fewest_items", "i8"),  # the launches that the variant was tuned for
        ("most_items", "i8"),
        ("submit", "i8"),
        ("state", "i8"),
        ("acquire", "i8"),  # the queue's lock, if free
        ("acquire_arguments", "i8"),
        ("release", "i8"),  # the C function, which can be called while an exception is set
        ("lock", "i8"),
        ("report", "i8"),  # 0 unless the launch is a blocking one
        ("attend", "i8"),  # called with the status, if that or the report is not zero
        ("queue", "i8"),
        ("channel", "i8"),
        ("latest", "i8"),  # see `Plans`
        ("subject", "i8"),
    ]
)
