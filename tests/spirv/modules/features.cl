// Each kernel reads `x` and writes 32 results per item. The tests compare it with its own SPIR-V.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define ITEM int i = get_global_id(0); global float *o = out + 32 * i; float a = x[i]; int n = a * 100;

kernel void math(global float *out, global const float *x) {
    ITEM
    float whole; int power;
    o[0] = exp(a); o[1] = pow(fabs(a), 1.5f); o[2] = fract(a, &whole); o[3] = whole; o[4] = frexp(a, &power);
    o[5] = power; o[6] = ldexp(a, n & 3); o[7] = ilogb(a); o[8] = clamp(a, -1.0f, 1.0f); o[9] = native_sqrt(a * a);
    float4 v = vload4(i / 4, x);
    o[10] = dot(v, v.wzyx); o[11] = length(v.xyz); o[12] = isnan(a / 0 - a / 0) + signbit(a);
    vstore4(mix(v, normalize(v), 0.25f), 4, o);
    vstore3(cross(v.xyz, v.yzw), 0, o + 20);
    vstore4(select(v, -v, v < 0), 6, o);
    vstore4(shuffle2(v, 2 * v, (uint4)(n, 1, 6, i) & 7), 7, o);
}

kernel void integers(global float *out, global const float *x) {
    ITEM
    o[0] = n / 7; o[1] = n % 7; o[2] = (uint)n % 7; o[3] = n >> 2; o[4] = (uint)n >> 27; o[5] = abs(n);
    o[6] = clz(n); o[7] = popcount(n); o[8] = mul_hi(n, 1 << 30); o[9] = add_sat((char)n, (char)100);
    o[10] = add_sat((uchar)n, (uchar)100); o[11] = upsample((char)n, (uchar)i); o[12] = min((uint)n, 50u);
    o[13] = convert_uchar_sat(n); o[14] = convert_char_sat_rtp(a * 100); o[15] = convert_int_rtn(a);
    o[16] = as_uchar4(a).z; o[17] = convert_float_rtz(0x7fffffff - i) - 0x7fffff00; o[18] = rotate(n, 3) & 0xffff;
    vstore_half_rtp(a, 0, (global half *)(o + 19));
    o[20] = vload_half(0, (global half *)(o + 19)); o[19] = 0;
    switch ((long)n % 5) { case -3: o[21] = 1; case 0: o[22] = 2; break; case 4: o[21] = 3; break; default: o[23] = 4; }
}

typedef struct Node { global struct Node *next; int value; } Node;
typedef struct __attribute__((packed)) { char tag; int value; } Packed;
typedef struct { float weights[3]; short2 pair; } Bundle;
constant Packed table[2] = {{1, 1000}, {2, -2000}};
global Node last = {0, 5}, first = {&last, 7};

static __attribute__((noinline)) float spend(Bundle bundle, int k) { return bundle.weights[k] += bundle.pair.y; }
static __attribute__((noinline)) int where(int *p) { return *p + 10 * !!to_local(p) + 100 * !!to_private(p); }

kernel void memory(global float *out, global const float *x) {
    ITEM
    local int shared[64];
    Bundle bundle = {{a, 2, 3}, (short2)(4, 5)};
    o[0] = spend(bundle, i % 3) + spend(bundle, 0); o[1] = table[i & 1].value + table[i & 1].tag;
    for (global Node *node = &first; node; node = node->next) o[2] += node->value;
    shared[get_local_id(0)] = n;
    barrier(CLK_LOCAL_MEM_FENCE);
    o[3] = where(&shared[63 - get_local_id(0)]); o[4] = where(&n);
    o[5] = get_work_dim() + get_num_groups(0) + get_group_id(0) * get_local_size(i % 3) + get_global_linear_id();
}

kernel void groups(global float *out, global const float *x) {
    ITEM
    local float copy[64];
    local int total;
    if (!get_local_id(0)) total = 0;
    event_t event = async_work_group_copy(copy, x, 64, 0);
    wait_group_events(1, &event);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_max(&total, n);
    barrier(CLK_LOCAL_MEM_FENCE);
    o[0] = copy[63 - i % 64]; o[1] = total; o[2] = work_group_reduce_min((uint)n); o[3] = work_group_any(n > 250);
    o[4] = work_group_scan_exclusive_add(n); o[5] = work_group_broadcast(a, 9); o[6] = sub_group_reduce_max(a);
    o[7] = sub_group_broadcast(n, 3) + get_sub_group_local_id() + get_sub_group_id(); o[8] = sub_group_all(n > -280);
    o[9] = sub_group_shuffle_xor(a, 5); o[10] = sub_group_clustered_reduce_add(n, 4);
    if (n > 0) {
        uint4 ballot = sub_group_ballot(n & 1);
        o[11] = sub_group_non_uniform_scan_inclusive_xor(n); o[12] = sub_group_ballot_bit_count(ballot);
        o[13] = sub_group_elect(); o[14] = sub_group_broadcast_first(a); o[15] = sub_group_inverse_ballot(ballot);
        o[16] = sub_group_non_uniform_all_equal(n > 0); o[17] = sub_group_ballot_find_msb(ballot | 1);
    }
}

kernel void count(global int *totals) {
    atomic_inc(totals); atomic_min(totals + 1, -(int)get_global_id(0)); atomic_cmpxchg(totals + 2, 0, 9);
    atomic_fetch_add_explicit((global atomic_int *)totals + 3, 2, memory_order_acq_rel, memory_scope_device);
}

typedef union { struct { char small; int wide; } parts; long whole; } Either;

kernel __attribute__((reqd_work_group_size(2, 1, 1))) void arguments(
    global long *out, uint number, float3 vector, Bundle bundle, Either either, local short *scratch
) {
    scratch[get_local_id(0)] = bundle.pair.y;
    out[0] = number; out[1] = vector.z; out[2] = scratch[get_local_id(0)]; out[3] = either.whole;
}

kernel void greet(int n) { printf("%s %d %v2hlf\n", n ? "some" : "none", n, (float2)(1, 2)); }
