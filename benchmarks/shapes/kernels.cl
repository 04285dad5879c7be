// Kernels of many shapes, to find what the compiler does badly. cases.py launches and checks each.

__kernel void narrow_matmul(__global const float *a, __global const float *b, __global float *c, int n) {
  __local float left[8][8];
  __local float right[8][8];
  int tx = get_local_id(0), ty = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
  float sum = 0.0f;
  for (int base = 0; base < n; base += 8) {
    left[ty][tx] = a[row * n + base + tx];
    right[ty][tx] = b[(base + ty) * n + col];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 8; k++) sum += left[ty][k] * right[k][tx];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + col] = sum;
}

__kernel void heat_3d(__global const float *in, __global float *out, int n) {
  __local float cube[6][6][6];
  int x = get_global_id(0) + 1, y = get_global_id(1) + 1, z = get_global_id(2) + 1;
  int i = get_local_id(0) + 1, j = get_local_id(1) + 1, k = get_local_id(2) + 1, at = (z * n + y) * n + x;
  cube[k][j][i] = in[at];
  if (i == 1) cube[k][j][0] = in[at - 1];
  if (i == 4) cube[k][j][5] = in[at + 1];
  if (j == 1) cube[k][0][i] = in[at - n];
  if (j == 4) cube[k][5][i] = in[at + n];
  if (k == 1) cube[0][j][i] = in[at - n * n];
  if (k == 4) cube[5][j][i] = in[at + n * n];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[at] = cube[k][j][i - 1] + cube[k][j][i + 1] + cube[k][j - 1][i] + cube[k][j + 1][i] + cube[k - 1][j][i] +
            cube[k + 1][j][i] - 6.0f * cube[k][j][i];
}

__kernel void halo_blur(__global const float *in, __global float *out, int n) {
  __local float tile[20][20];
  int tx = get_local_id(0), ty = get_local_id(1), left = get_group_id(0) * 16 - 2, top = get_group_id(1) * 16 - 2;
  for (int i = ty * 16 + tx; i < 400; i += 256) {
    int y = min(max(top + i / 20, 0), n - 1), x = min(max(left + i % 20, 0), n - 1);
    tile[i / 20][i % 20] = in[y * n + x];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  float sum = 0.0f;
  for (int dy = 0; dy < 5; dy++)
    for (int dx = 0; dx < 5; dx++) sum += tile[ty + dy][tx + dx];
  out[(top + 2 + ty) * n + left + 2 + tx] = sum * 0.04f;
}

__kernel void convolve(__global const float *in, __global const float *weights, __global float *out, int n, int reach) {
  int x = get_global_id(0), y = get_global_id(1);
  float sum = 0.0f;
  for (int dy = -reach; dy <= reach; dy++)
    for (int dx = -reach; dx <= reach; dx++) {
      int row = min(max(y + dy, 0), n - 1), col = min(max(x + dx, 0), n - 1);
      sum += in[row * n + col] * weights[(dy + reach) * (2 * reach + 1) + dx + reach];
    }
  out[y * n + x] = sum;
}

__kernel void life(__global const uchar *in, __global uchar *out, int n) {
  int i = get_global_id(0), x = i % n, y = i / n, around = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++) around += in[(y + dy + n) % n * n + (x + dx + n) % n];
  out[i] = around == 3 || (around == 4 && in[i]);
}

__kernel void strided_dot(__global const float *a, __global const float *b, __global float *sums, int n) {
  __local float part[256];
  int t = get_local_id(0);
  float sum = 0.0f;
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) sum += a[i] * b[i];
  part[t] = sum;
  for (int step = 1; step < 256; step *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t % (2 * step) == 0) part[t] += part[t + step];
  }
  if (t == 0) sums[get_group_id(0)] = part[0];
}

__kernel void strided_triad(__global const float *a, __global const float *b, __global float *out, int n) {
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) out[i] = a[i] + 3.0f * b[i];
}

__kernel void matmul_in_memory(__global const float *a, __global const float *b, __global float *c, int n) {
  int col = get_global_id(0), row = get_global_id(1);
  if (row >= n || col >= n) return;
  c[row * n + col] = 0.0f;
  for (int k = 0; k < n; k++) c[row * n + col] += a[row * n + k] * b[k * n + col];
}

__kernel void matvec(__global const float *a, __global const float *x, __global float *y, int n) {
  int row = get_global_id(0);
  float sum = 0.0f;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * x[k];
  y[row] = sum;
}

__kernel void rows_first(__global const float *a, __global const float *b, __global float *out, int n) {
  int row = get_global_id(0), col = get_global_id(1);
  out[row * n + col] = a[row * n + col] * b[row * n + col];
}

__kernel void greyscale(__global const uchar *rgb, __global uchar *grey) {
  int i = get_global_id(0);
  grey[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

typedef struct {
  float x, y, z, vx, vy, vz;
} Particle;

__kernel void particles(__global const float *from, __global float *to, float dt) {
  int i = get_global_id(0);
  Particle p = ((__global const Particle *)from)[i];
  p.vz -= 9.8f * dt;
  p.x += p.vx * dt, p.y += p.vy * dt, p.z += p.vz * dt;
  ((__global Particle *)to)[i] = p;
}

__kernel void orbit_f64(__global const double *start, __global double *out, int steps) {
  int i = get_global_id(0);
  double x = start[i], v = 0.0;
  for (int s = 0; s < steps; s++) {
    v -= 0.01 * x / sqrt(1.0 + x * x);
    x += 0.01 * v;
  }
  out[i] = x;
}

__kernel void hash_i64(__global ulong *out, int rounds) {
  ulong state = get_global_id(0);
  for (int r = 0; r < rounds; r++) {
    state += 0x9e3779b97f4a7c15UL;
    state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9UL;
    state ^= state >> 27;
  }
  out[get_global_id(0)] = state;
}

__kernel void binary_search(__global const int *sorted, __global const int *keys, __global int *places, int n) {
  int i = get_global_id(0), key = keys[i], low = 0, high = n;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key) low = middle + 1;
    else high = middle;
  }
  places[i] = low;
}

__kernel void long_chain(__global const float *in, __global float *out, int steps) {
  int i = get_global_id(0);
  float x = in[i];
  for (int s = 0; s < steps; s++) x = 2.5f * x * (1.0f - x);
  out[i] = x;
}

__kernel void fourier(__global const float *in, __global float *out, int terms) {
  int i = get_global_id(0);
  float x = in[i], sum = 0.0f;
  for (int k = 1; k <= terms; k++) sum += sin(k * x) * exp(-0.05f * k * x) + cos(0.5f * k * x);
  out[i] = sum;
}

__kernel void shuffled_rows(__global const float *in, __global float *sums, int width) {
  int lanes = get_sub_group_size(), lane = get_sub_group_local_id();
  for (int row = get_global_id(0) / lanes; row < get_global_size(0) / 4; row += get_global_size(0) / lanes) {
    float sum = 0.0f;
    for (int k = lane; k < width; k += lanes) sum += in[row * width + k];
    for (int bit = lanes / 2; bit > 0; bit /= 2) sum += sub_group_shuffle_xor(sum, bit);
    if (lane == 0) sums[row] = sum;
  }
}

__kernel void tiled_sgemm(__global const float *a, __global const float *b, __global float *c, int n) {
  __local float left[16][64];
  __local float right[16][64];
  int t = get_local_id(0), tx = t % 16, ty = t / 16, top = get_group_id(1) * 64, first = get_group_id(0) * 64;
  float sums[4][4];
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) sums[i][j] = 0.0f;
  for (int base = 0; base < n; base += 16) {
    for (int part = 0; part < 4; part++) {
      left[tx][ty + 16 * part] = a[(top + ty + 16 * part) * n + base + tx];
      right[t / 64 + 4 * part][t % 64] = b[(base + t / 64 + 4 * part) * n + first + t % 64];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; k++) {
      float down[4], across[4];
      for (int i = 0; i < 4; i++) down[i] = left[k][ty * 4 + i], across[i] = right[k][tx * 4 + i];
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) sums[i][j] += down[i] * across[j];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int i = 0; i < 4; i++)
    for (int j = 0; j < 4; j++) c[(top + ty * 4 + i) * n + first + tx * 4 + j] = sums[i][j];
}

__kernel void one_counter(__global const float *in, __global uint *count) {
  if (in[get_global_id(0)] > 0.5f) atomic_inc(count);
}

__kernel void few_bins(__global const uchar *in, __global uint *bins) { atomic_inc(&bins[in[get_global_id(0)] & 15]); }

__kernel void collatz(__global int *steps) {
  int i = get_global_id(0), count = 0;
  for (ulong n = i + 1; n != 1; count++) n = n % 2 ? 3 * n + 1 : n / 2;
  steps[i] = count;
}

__kernel void uneven_groups(__global const float *in, __global float *out) {
  int i = get_global_id(0), end = (get_group_id(0) + 1) * get_local_size(0);
  float me = in[i], rank = 0.0f;
  for (int j = 0; j < end; j++) rank += in[j] < me ? 1.0f : 0.0f;
  out[i] = rank;
}

__kernel void nearest_centre(__global const float *points, __global const float *centres, __global int *labels,
                             int count, int dims) {
  int i = get_global_id(0), best = 0;
  float least = 1e30f;
  for (int c = 0; c < count; c++) {
    float distance = 0.0f;
    for (int d = 0; d < dims; d++) {
      float gap = points[i * dims + d] - centres[c * dims + d];
      distance += gap * gap;
    }
    if (distance < least) least = distance, best = c;
  }
  labels[i] = best;
}

__kernel void median_of_nine(__global const float *in, __global float *out) {
  int i = get_global_id(0);
  float window[9];
  for (int k = 0; k < 9; k++) window[k] = in[i + k];
  for (int k = 1; k < 9; k++) {
    float next = window[k];
    int j = k;
    for (; j > 0 && window[j - 1] > next; j--) window[j] = window[j - 1];
    window[j] = next;
  }
  out[i] = window[4];
}
