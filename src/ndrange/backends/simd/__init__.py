"""The CPU's tuned path: work-items are SIMD lanes, and a group is a loop over gangs of them between barriers.

`gang` holds values and masks, `addressing` and `memory` access memory, `effects` does atomics, collectives and checks,
`control` runs ifs and loops under masks, `phases` cuts the kernel at its barriers, and `group` puts it all together.
"""
