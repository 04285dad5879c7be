/* A stand-in for NVIDIA's driver, under the real liboffload. It moves memory and notes launches, but runs no kernel.
   The test defines each other function that liboffload asks for, to succeed and do nothing. */

typedef unsigned long size_t;
void *aligned_alloc(size_t, size_t), *memmove(void *, const void *, size_t), free(void *);
char *strstr(const char *, const char *);
long atol(const char *);

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500, NOT_READY = 600 };

long busy;
struct { unsigned grid[3], block[3], shared, nbytes; char arguments[4096]; } launch;

int cuGetErrorString(int status, const char **text) { *text = status == OUT_OF_MEMORY ? "out of memory" : "no"; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGetName(char *name, int room, int device) { memmove(name, "Mock", 5); return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceTotalMem(size_t *nbytes, int device) { *nbytes = 1ul << 34; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == 4 ? 64 : attribute == 8 ? 49152 : attribute == 10 ? 32 : 1024;
  return 0;
}

static int create(void **handle) { *handle = &launch; return 0; }
int cuDevicePrimaryCtxRetain(void **handle) { return create(handle); }
int cuStreamCreate(void **handle) { return create(handle); }
int cuEventCreate(void **handle) { return create(handle); }
int cuStreamQuery(void) { return busy ? NOT_READY : 0; }
int cuEventQuery(void) { return busy ? NOT_READY : 0; }
int cuLaunchHostFunc(void *stream, void (*function)(void *), void *data) { function(data); return 0; }

int cuMemAlloc(void **address, size_t nbytes) {
  if (nbytes >> 32) return OUT_OF_MEMORY;
  *address = aligned_alloc(256, (nbytes + 255) & -256);
  return 0;
}
int cuMemAllocHost(void **address, size_t nbytes) { return cuMemAlloc(address, nbytes); }
int cuMemAllocManaged(void **address, size_t nbytes) { return cuMemAlloc(address, nbytes); }
int cuMemFree(void *address) { free(address); return 0; }
int cuMemFreeHost(void *address) { return cuMemFree(address); }

int cuMemcpyDtoDAsync(void *target, void *source, size_t nbytes) { memmove(target, source, nbytes); return 0; }
int cuMemcpyHtoDAsync(void *target, void *source, size_t nbytes) { return cuMemcpyDtoDAsync(target, source, nbytes); }
int cuMemcpyDtoHAsync(void *target, void *source, size_t nbytes) { return cuMemcpyDtoDAsync(target, source, nbytes); }
int cuMemsetD8Async(char *target, char value, size_t count) { while (count--) *target++ = value; return 0; }
int cuMemsetD16Async(short *target, short value, size_t count) { while (count--) *target++ = value; return 0; }
int cuMemsetD32Async(int *target, int value, size_t count) { while (count--) *target++ = value; return 0; }

/* A module is its PTX, and a function is the place of its name there. */
int cuModuleLoadDataEx(char **module, char *code) { return strstr(*module = code, ".target sm_70") ? 0 : INVALID_VALUE; }
int cuModuleGetFunction(char **function, char *module, char *name) {
  return (*function = strstr(module, name)) ? 0 : NOT_FOUND;
}
int cuModuleGetGlobal(void) { return NOT_FOUND; }
int cuFuncGetAttribute(int *value, int attribute) { *value = attribute ? 0 : 1024; return 0; }
int cuFuncGetParamInfo(char *function, size_t index, size_t *offset, size_t *nbytes) {
  if (index) return INVALID_VALUE;
  *offset = 0;
  *nbytes = atol(strstr(function, "_param_0[") + 9);
  return 0;
}
int cuLaunchKernel(char *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height, unsigned depth,
                   unsigned shared, void *stream, void **parameters, void **extra) {
  launch = (typeof(launch)){{x, y, z}, {width, height, depth}, shared, *(size_t *)extra[3]};
  memmove(launch.arguments, extra[1], launch.nbytes);
  return 0;
}
