// What a whole program is linked with: its start and its end, each thread's part of the API's state, and the way to
// Python. shim.py appends a definition for each function of the package `api`, which passes its arguments as words.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

using Word = long;
using Hook = void (*)();

extern "C" {
// These are in `api` too, but for the shim alone.
cudaError_t register_kernel(Word program, const void *kernel, const char *symbol);
cudaError_t register_variable(Word program, const void *variable, const char *symbol, bool is_managed);
cudaError_t describe_device(char *name, char *architecture, size_t capacity);
cudaError_t read_attribute(Word *value, int number, const char *member);
cudaError_t describe_kernel(const void *kernel, size_t *shared, size_t *local, int *threads, int *dynamic_limit);
cudaError_t program_ended(int status);
cudaError_t program_crashed(const Word *frames, int count, bool in_kernel);

int program_main(int, char **, char **) __asm__("main");
void __cxa_finalize(void *library);
int __cxa_atexit(Hook function, void *argument, void *library);
int __register_atfork(Hook before, Hook parent, Hook child, void *library);
extern Hook ndrange_constructors[], ndrange_destructors[], ndrange_destructors_end[];
extern char __start_ndrange_managed[] __attribute__((weak)), __stop_ndrange_managed[] __attribute__((weak));
__attribute__((visibility("hidden"))) void *__dso_handle = &__dso_handle;
}

namespace {

struct Configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
    void *site;
};

constexpr int MOST_CONFIGURATIONS = 16; // a launch's arguments may launch too

thread_local struct {
    cudaError_t last_error;
    void *site, *launch_site;
    int configured;
    Configuration configurations[MOST_CONFIGURATIONS];
} thread;

int (*dispatch)(const Word *words);
cudaError_t lasting_error; // after a kernel's fault, all calls fail until the device is reset
bool is_forked;

// Only the outermost call is the program's own.
struct Call {
    bool is_outermost = !thread.site;
    Call(void *site) {
        if (is_outermost) thread.site = thread.launch_site ? thread.launch_site : site;
        thread.launch_site = nullptr;
    }
    cudaError_t end(cudaError_t status) {
        if (is_outermost) thread.site = nullptr;
        if (status != cudaSuccess && status != cudaErrorNotReady) thread.last_error = status;
        return status;
    }
};
#define API(...) Call call(__builtin_return_address(0)); return call.end(cudaError_t(__VA_ARGS__))

// A struct goes as its members. One behind a null pointer goes as zeros, which no function accepts.
struct Words {
    Word all[32], count = 0;
    template <class... T> void put(T... values) { (add(values), ...); }
    template <class T> void add(T value) { all[count++] = (Word)value; }
    template <class T> static T at(const T *pointer) { return pointer ? *pointer : T{}; }
    void add(dim3 size) { put(size.x, size.y, size.z); }
    void add(cudaPos position) { put(position.x, position.y, position.z); }
    void add(cudaExtent extent) { put(extent.width, extent.height, extent.depth); }
    void add(cudaPitchedPtr memory) { put(memory.ptr, memory.pitch, memory.ysize); }
    void add(cudaMemLocation location) { add(location.type == cudaMemLocationTypeDevice ? location.id : -1); }
    void add(const cudaHostNodeParams *task) { put(at(task).fn, at(task).userData); }
    void add(const cudaMemsetParams *given) {
        auto fill = at(given);
        put(fill.dst, fill.pitch, fill.value, fill.elementSize, fill.width, fill.height);
    }
    void add(const cudaMemcpy3DParms *given) {
        auto copy = at(given);
        put(copy.dstPtr, copy.dstPos, copy.srcPtr, copy.srcPos, copy.extent, given ? int(copy.kind) : -1);
    }
    void add(const cudaKernelNodeParams *given) {
        auto launch = at(given);
        put(launch.func, launch.gridDim, launch.blockDim, launch.kernelParams, launch.sharedMemBytes);
    }
};

template <class... T> cudaError_t forward(int function, T... arguments) {
    if (is_forked) return cudaErrorInitializationError;
    Words words;
    words.put(function, 0, arguments...);
    words.all[1] = words.count - 2;
    return cudaError_t(dispatch(words.all));
}

template <class T, class Value> cudaError_t give(T *place, Value value) {
    return place ? (*place = T(value), cudaSuccess) : cudaErrorInvalidValue;
}

cudaError_t check_device(int device) { return device == 0 ? cudaSuccess : cudaErrorInvalidDevice; }

cudaError_t attribute_of(int *value, cudaDeviceAttr attribute) {
    Word word;
    cudaError_t status = cudaErrorInvalidValue;
#define READ(name, number, member) if (attribute == name) status = read_attribute(&word, number, #member);
    __ND_ATTRIBUTES(READ)
    return status ? status : give(value, word);
}

cudaError_t fill_properties(cudaDeviceProp *properties) {
    if (!properties) return cudaErrorInvalidValue;
    *properties = {};
    Word word;
#define FILL(name, number, member)                                                                                     \
    if (cudaError_t status = read_attribute(&word, number, #member)) return status;                                    \
    properties->member = word;
    __ND_ATTRIBUTES(FILL)
    FILL(, 0, totalGlobalMem)
    return describe_device(properties->name, properties->gcnArchName, sizeof properties->name);
}

cudaError_t fill_attributes(cudaFuncAttributes *attributes, const void *kernel) {
    if (!attributes) return cudaErrorInvalidValue;
    int major, minor;
    auto &to = *attributes = {};
    if (cudaError_t status = attribute_of(&major, cudaDevAttrComputeCapabilityMajor)) return status;
    if (cudaError_t status = attribute_of(&minor, cudaDevAttrComputeCapabilityMinor)) return status;
    to.ptxVersion = to.binaryVersion = 10 * major + minor;
    to.preferredShmemCarveout = cudaSharedmemCarveoutDefault;
    return describe_kernel(kernel, &to.sharedSizeBytes, &to.localSizeBytes, &to.maxThreadsPerBlock,
                           &to.maxDynamicSharedSizeBytes);
}

cudaError_t launch_as(const cudaLaunchConfig_t *config, const void *kernel, void **args) {
    if (!config) return cudaErrorInvalidValue;
    auto launch = cudaLaunchKernel;
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == cudaLaunchAttributeCooperative && config->attrs[i].val.cooperative)
            launch = cudaLaunchCooperativeKernel;
    return launch(kernel, config->gridDim, config->blockDim, args, config->dynamicSmemBytes, config->stream);
}

struct Trace {
    Word frames[64];
    int count;
};

// Keeps the interrupted instruction and the calls that led to it.
_Unwind_Reason_Code add_frame(_Unwind_Context *context, void *data) {
    auto &trace = *(Trace *)data;
    int is_interrupted;
    Word address = _Unwind_GetIPInfo(context, &is_interrupted);
    if (is_interrupted || trace.count) trace.frames[trace.count++] = address + is_interrupted;
    return trace.count < 64 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

int fatal_signal;

// The process is damaged, so the message comes first, and an alarm ends whatever hangs afterwards.
void crash(int number) {
    if (__atomic_exchange_n(&fatal_signal, number, __ATOMIC_SEQ_CST))
        for (;;) pause();
    signal(SIGALRM, [](int) { _exit(128 + fatal_signal); });
    alarm(3);
    if (!ftrylockfile(stdout)) fflush(stdout);
    dprintf(STDERR_FILENO, "error: the program %s\n",
            number == SIGABRT  ? "aborted"
            : number == SIGFPE ? "crashed on an arithmetic fault, such as an integer division by zero"
            : number == SIGILL || number == SIGTRAP ? "crashed on a trap or an illegal instruction"
                                                    : "crashed on a bad memory access");
    Trace trace{};
    Dl_info library;
    _Unwind_Backtrace(add_frame, &trace);
    program_crashed(trace.frames, trace.count, trace.count && !dladdr((void *)trace.frames[0], &library));
    _exit(128 + number);
}

void catch_crashes() {
    static char spare[1 << 20]; // for when the stack has overflowed
    stack_t stack = {spare, 0, sizeof spare};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_handler = crash;
    action.sa_flags = SA_ONSTACK;
    for (int number : (int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) sigaction(number, &action, nullptr);
}

} // namespace

extern "C" {

// The C library's `exit` would take down the compiler and the drivers while the program's destructors need them.
[[noreturn]] void __wrap_exit(int status) {
    static Hook *destructor = ndrange_destructors_end;
    __cxa_finalize(__dso_handle);
    while (destructor != ndrange_destructors) (*--destructor)();
    fflush(nullptr);
    if (is_forked) _exit(status);
    program_ended(status);
    for (;;) pause();
}

[[noreturn]] void ndrange_run(int (*python)(const Word *), int count, char **arguments) {
    dispatch = python;
    catch_crashes();
    pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
    for (Hook *constructor = ndrange_constructors; constructor != ndrange_destructors; constructor++) (*constructor)();
    __wrap_exit(program_main(count, arguments, environ));
}

void *ndrange_call_site() { return thread.site; }
void ndrange_set_lasting_error(cudaError_t error) { thread.last_error = lasting_error = error; }

// glibc has these in a static library.
int atexit(Hook function) noexcept { return __cxa_atexit(function, nullptr, __dso_handle); }
int pthread_atfork(Hook before, Hook parent, Hook child) noexcept {
    return __register_atfork(before, parent, child, nullptr);
}

// What clang's code calls. In the place of device code, a file holds the number of its program.
struct DeviceCode {
    int magic, version;
    const char *number;
};
Word __cudaRegisterFatBinary(const DeviceCode *code) { return atol(code->number); }
void ndrange_register_linked(void (*register_all)(Word), const DeviceCode *code) { register_all(atol(code->number)); }
void __cudaRegisterFatBinaryEnd(Word) {}
void __cudaUnregisterFatBinary(Word) {}
void __cudaRegisterFunction(Word program, const void *kernel, const char *symbol) {
    register_kernel(program, kernel, symbol);
}
void __cudaRegisterVar(Word program, const char *variable, const char *symbol) {
    bool is_managed = __start_ndrange_managed <= variable && variable < __stop_ndrange_managed;
    register_variable(program, variable, symbol, is_managed);
}
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    // The ring forgets what an exception in a launch's arguments left behind.
    thread.configured = (thread.configured + 1) % MOST_CONFIGURATIONS;
    thread.configurations[thread.configured] = {grid, block, shared, stream, __builtin_return_address(0)};
    return 0;
}
int __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
    Configuration &latest = thread.configurations[thread.configured];
    thread.configured = (thread.configured + MOST_CONFIGURATIONS - 1) % MOST_CONFIGURATIONS;
    *grid = latest.grid, *block = latest.block, *shared = latest.shared, *stream = latest.stream;
    thread.launch_site = latest.site;
    return 0;
}

cudaError_t cudaPeekAtLastError() { return lasting_error ? lasting_error : thread.last_error; }
cudaError_t cudaGetLastError() {
    cudaError_t error = cudaPeekAtLastError();
    thread.last_error = cudaSuccess;
    return error;
}
const char *cudaGetErrorName(cudaError_t error) {
#define NAME(name, number, text) if (error == name) return #name;
    __ND_ERRORS(NAME)
    return "unrecognized error code";
}
const char *cudaGetErrorString(cudaError_t error) {
#define TEXT(name, number, text) if (error == name) return text;
    __ND_ERRORS(TEXT)
    return "unrecognized error code";
}
cudaError_t cudaDriverGetVersion(int *version) { API(give(version, CUDART_VERSION)); }
cudaError_t cudaRuntimeGetVersion(int *version) { API(give(version, CUDART_VERSION)); }

// A program sees one device, the one that it was run on.
cudaError_t cudaGetDeviceCount(int *count) { API(give(count, 1)); }
cudaError_t cudaGetDevice(int *device) { API(give(device, 0)); }
cudaError_t cudaChooseDevice(int *device, const cudaDeviceProp *) { API(give(device, 0)); }
cudaError_t cudaSetDevice(int device) { API(check_device(device)); }
cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
    API(check_device(device | peer) ?: give(can, 0));
}
cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) { API(cudaErrorInvalidDevice); }
cudaError_t cudaDeviceDisablePeerAccess(int) { API(cudaErrorInvalidDevice); }
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int device) {
    API(check_device(device) ?: fill_properties(properties));
}
cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
    API(check_device(device) ?: attribute_of(value, attribute));
}
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *kernel) {
    API(fill_attributes(attributes, kernel));
}

// Other names for functions of `api`.
cudaError_t cudaThreadSynchronize() { API(cudaDeviceSynchronize()); }
cudaError_t cudaThreadExit() { API(cudaDeviceReset()); }
cudaError_t cudaMallocHost(void **p, size_t bytes) { API(cudaHostAlloc(p, bytes, cudaHostAllocDefault)); }
cudaError_t cudaMallocFromPoolAsync(void **p, size_t bytes, cudaMemPool_t, cudaStream_t stream) {
    API(cudaMallocAsync(p, bytes, stream));
}
cudaError_t cudaMalloc3D(cudaPitchedPtr *p, cudaExtent extent) {
    size_t rows;
    bool is_too_large = __builtin_mul_overflow(extent.height, extent.depth, &rows);
    API(give(p, make_cudaPitchedPtr(nullptr, 0, extent.width, extent.height))
            ?: is_too_large ? cudaErrorMemoryAllocation : cudaMallocPitch(&p->ptr, &p->pitch, extent.width, rows));
}
cudaError_t cudaMemAdvise(const void *p, size_t bytes, cudaMemoryAdvise advice, int device) {
    API(cudaMemAdvise_v2(p, bytes, advice, {cudaMemLocationTypeDevice, device}));
}
cudaError_t cudaMemPrefetchAsync(const void *p, size_t bytes, int device, cudaStream_t stream) {
    API(cudaMemPrefetchAsync_v2(p, bytes, {cudaMemLocationTypeDevice, device}, 0, stream));
}
cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device) { API(cudaDeviceGetDefaultMemPool(pool, device)); }
cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t bytes) {
    API(check_device(to_device | from_device) ?: cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToDevice));
}
cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t bytes,
                                cudaStream_t stream) {
    API(check_device(to_device | from_device) ?: cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream));
}
cudaError_t cudaStreamCreate(cudaStream_t *stream) { API(cudaStreamCreateWithPriority(stream, cudaStreamDefault, 0)); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    API(cudaStreamCreateWithPriority(stream, flags, 0));
}
cudaError_t cudaEventCreate(cudaEvent_t *event) { API(cudaEventCreateWithFlags(event, cudaEventDefault)); }
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *made, cudaGraph_t graph, unsigned long long flags) {
    API(cudaGraphInstantiate(made, graph, flags));
}
cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel, void **args) {
    API(launch_as(config, kernel, args));
}

// Hints that change no result, and that no device of ours acts on.
static unsigned device_flags;
static cudaFuncCache cache_config;
cudaError_t cudaSetDeviceFlags(unsigned flags) { API(flags < 32 ? give(&device_flags, flags) : cudaErrorInvalidValue); }
cudaError_t cudaGetDeviceFlags(unsigned *flags) { API(give(flags, device_flags | cudaDeviceMapHost)); }
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache config) { API(give(&cache_config, config)); }
cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache *config) { API(give(config, cache_config)); }
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }
cudaError_t cudaFuncSetCacheConfig(const void *, cudaFuncCache) { return cudaSuccess; }
cudaError_t cudaCtxResetPersistingL2Cache() { return cudaSuccess; }
cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue *) { return cudaSuccess; }
cudaError_t cudaStreamGetPriority(cudaStream_t, int *priority) { API(give(priority, 0)); }
cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    give(least, 0), give(greatest, 0);
    return cudaSuccess;
}
cudaError_t cudaMemPoolSetAccess(cudaMemPool_t, const cudaMemAccessDesc *, size_t) { return cudaSuccess; }
cudaError_t cudaProfilerStart() { return cudaSuccess; }
cudaError_t cudaProfilerStop() { return cudaSuccess; }
}
