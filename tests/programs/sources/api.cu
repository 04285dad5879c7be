// The runtime API's documented behaviour. The argument names one part; a failed expectation prints its line.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

int failures;
#define EXPECT(...) ((__VA_ARGS__) || (failures++, printf("line %d: %s\n", __LINE__, #__VA_ARGS__)))
#define FAILS(error, ...) EXPECT((__VA_ARGS__) == error && cudaGetLastError() == error)
#define OK(...) EXPECT((__VA_ARGS__) == cudaSuccess)

__global__ void affine(int *x, int times, int plus) { x[threadIdx.x] = x[threadIdx.x] * times + plus; }
__global__ void shift(int *to, const int *from, int back) { to[threadIdx.x] = from[int(threadIdx.x) - back] + 1; }
__global__ void positive(int x) { assert(x > 0); }

int read(const int *p) {
    int value = -1;
    OK(cudaMemcpy(&value, p, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

int *number(int value) {
    int *p;
    OK(cudaMalloc(&p, sizeof value));
    OK(cudaMemcpy(p, &value, sizeof value, cudaMemcpyHostToDevice));
    return p;
}

// Holds a stream until `open`.
struct Gate {
    int is_open = 0;
    Gate(cudaStream_t stream) {
        OK(cudaLaunchHostFunc(stream, [](void *flag) { while (!__atomic_load_n((int *)flag, 2)) usleep(100); }, this));
    }
    void open() { __atomic_store_n(&is_open, 1, 3); }
};

__device__ int counter = 5;

void errors() {
    int *x = number(1), count;
    EXPECT(cudaSetDevice(7) == cudaErrorInvalidDevice);
    OK(cudaGetDeviceCount(&count));
    EXPECT(cudaPeekAtLastError() == cudaErrorInvalidDevice);
    pthread_t other;
    pthread_create(&other, nullptr, [](void *) { return OK(cudaGetLastError()), (void *)0; }, nullptr);
    pthread_join(other, nullptr);
    EXPECT(cudaGetLastError() == cudaErrorInvalidDevice && cudaGetLastError() == cudaSuccess);
    EXPECT(!strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady"));

    for (dim3 block : (dim3[]){0, 1025, {1, 1, 65}, {64, 32}}) {
        affine<<<1, block>>>(x, 0, 0);
        EXPECT(cudaGetLastError() == cudaErrorInvalidConfiguration);
    }
    affine<<<dim3(1, 65536), 1>>>(x, 0, 0);
    EXPECT(cudaGetLastError() == cudaErrorInvalidConfiguration);
    affine<<<1, 1, 50000>>>(x, 0, 0);
    EXPECT(cudaGetLastError() == cudaErrorInvalidValue && read(x) == 1);
    OK(cudaFuncSetAttribute(affine, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000));
    affine<<<1, 1, 50000>>>(x, 2, 0);
    EXPECT(read(x) == 2);

    void *huge;
    FAILS(cudaErrorMemoryAllocation, cudaMalloc(&huge, size_t(-1)));
    FAILS(cudaErrorMemoryAllocation, cudaMalloc(&huge, size_t(1) << 50));
    FAILS(cudaErrorInvalidValue, cudaMalloc(nullptr, 4));
    FAILS(cudaErrorInvalidValue, cudaMemcpy(x, &count, 8, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidValue, cudaMemcpy(&count, x, 4, cudaMemcpyHostToDevice));
    FAILS(cudaErrorInvalidMemcpyDirection, cudaMemcpy(x, &count, 4, cudaMemcpyKind(7)));
    FAILS(cudaErrorInvalidSymbol, cudaMemcpyToSymbol(count, &count, 4));
    FAILS(cudaErrorInvalidDeviceFunction, cudaLaunchKernel(errors, 1, 1, nullptr));
    FAILS(cudaErrorInvalidValue, cudaFreeHost(x));
    OK(cudaFree(x));
    FAILS(cudaErrorInvalidValue, cudaFree(x));

    OK(cudaMemcpyToSymbol(counter, &count, 4));
    positive<<<1, 1>>>(0);
    EXPECT(cudaDeviceSynchronize() == cudaErrorAssert);
    EXPECT(cudaGetLastError() == cudaErrorAssert && cudaMalloc(&x, 4) == cudaErrorAssert);
    OK(cudaDeviceReset());
    OK(cudaGetLastError());
    OK(cudaMemcpyFromSymbol(&count, counter, 4));
    EXPECT(count == 5);
}

__managed__ int totals[3] = {1, 2, 3};
__global__ void add_totals() { totals[2] += totals[0] + totals[1]; }
void double_total(void *) { totals[2] *= 2; }

void memory() {
    int host[4] = {10, 20, 30, 40}, *x, *y = number(0);
    OK(cudaMalloc(&x, sizeof host));
    EXPECT(size_t(x) % 256 == 0 && size_t(y) % 256 == 0);
    OK(cudaMemcpy(x, host, sizeof host, cudaMemcpyDefault));
    for (int back = -1; back < 6; back++) { // from before the allocation to past its end
        shift<<<1, 1>>>(y, x + back, back);
        EXPECT(read(y) == 11);
    }
    OK(cudaGetSymbolAddress((void **)&y, counter));
    affine<<<1, 1>>>(y, 2, 0);
    EXPECT(read(y) == 10);

    EXPECT(totals[1] == 2);
    totals[0] = 100;
    add_totals<<<1, 1>>>();
    affine<<<1, 1>>>(&totals[1], 3, 0);
    OK(cudaDeviceSynchronize());
    EXPECT(totals[0] == 100 && totals[1] == 6 && totals[2] == 105);
    add_totals<<<1, 1>>>();
    OK(cudaLaunchHostFunc(0, double_total, nullptr));
    add_totals<<<1, 1>>>();
    OK(cudaDeviceSynchronize());
    EXPECT(totals[2] == (105 + 106) * 2 + 106);

    unsigned char cube[3][4][5], back[3][4][5] = {};
    for (int i = 0; i < 60; i++) ((unsigned char *)cube)[i] = i;
    cudaPitchedPtr volume;
    OK(cudaMalloc3D(&volume, make_cudaExtent(5, 4, 3)));
    OK(cudaMemset3D(volume, 0x1FF, make_cudaExtent(5, 4, 3)));
    cudaMemcpy3DParms in = {}, out = {};
    in.srcPtr = make_cudaPitchedPtr(cube, 5, 5, 4), in.srcPos = make_cudaPos(1, 1, 1);
    in.dstPtr = volume, in.dstPos = make_cudaPos(2, 0, 0);
    in.extent = make_cudaExtent(3, 2, 2), in.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&in));
    OK(cudaMemset2D(volume.ptr, volume.pitch, 7, 1, 12));
    out.srcPtr = volume, out.dstPtr = make_cudaPitchedPtr(back, 5, 5, 4);
    out.extent = make_cudaExtent(5, 4, 3), out.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3D(&out));
    for (int i = 0; i < 60; i++) {
        int z = i / 20, y = i / 5 % 4, x = i % 5;
        EXPECT(back[z][y][x] == (x == 0 ? 7 : x >= 2 && y < 2 && z < 2 ? cube[z + 1][y + 1][x - 1] : 255));
    }
    FAILS(cudaErrorInvalidPitchValue, cudaMemcpy2D(back, 4, volume.ptr, volume.pitch, 5, 2, cudaMemcpyDeviceToHost));

    int *own = (int *)aligned_alloc(4096, 4096), *mapped;
    *own = 4;
    OK(cudaHostRegister(own, 4096, cudaHostRegisterMapped));
    FAILS(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(own, 8, 0));
    OK(cudaHostGetDevicePointer(&mapped, own, 0));
    affine<<<1, 1>>>(mapped, 2, 1);
    cudaPointerAttributes attributes;
    OK(cudaPointerGetAttributes(&attributes, own + 1));
    EXPECT(attributes.type == cudaMemoryTypeHost);
    OK(cudaHostUnregister(own));
    EXPECT(*own == 9);

    OK(cudaMallocManaged(&y, 4096));
    OK(cudaMemAdvise(y, 4096, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
    OK(cudaMemPrefetchAsync(y, 4096, 0));
    OK(cudaMemPrefetchAsync(y, 4096, cudaMemLocation{cudaMemLocationTypeHost}, 0));
    OK(cudaMemset(y, 1, 4096));
    EXPECT(y[1023] == 0x01010101);
}

void streams() {
    cudaStream_t blocking, apart;
    cudaEvent_t start, end, untimed;
    OK(cudaStreamCreate(&blocking));
    OK(cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking));
    OK(cudaEventCreate(&start)), OK(cudaEventCreate(&end)), OK(cudaEventCreate(&untimed, cudaEventDisableTiming));
    int *x = number(1), *y = number(1);
    float milliseconds;

    OK(cudaEventRecord(start, blocking));
    Gate gate(blocking);
    affine<<<1, 1, 0, blocking>>>(x, 1, 2);
    affine<<<1, 1>>>(x, 10, 0); // after all blocking streams
    affine<<<1, 1, 0, cudaStreamPerThread>>>(x, 1, 5); // after the legacy stream
    OK(cudaEventRecord(end, cudaStreamPerThread));
    affine<<<1, 1, 0, apart>>>(y, 7, 0);
    OK(cudaStreamSynchronize(apart));
    EXPECT(cudaStreamQuery(0) == cudaErrorNotReady && cudaEventQuery(end) == cudaErrorNotReady);
    EXPECT(cudaEventElapsedTime(&milliseconds, start, end) == cudaErrorNotReady);
    OK(cudaGetLastError());
    OK(cudaStreamWaitEvent(apart, end));
    shift<<<1, 1, 0, apart>>>(y, x, 0);
    OK(cudaStreamDestroy(blocking)); // which does not wait
    usleep(20000);
    gate.open();
    OK(cudaStreamSynchronize(apart));
    EXPECT(read(y) == 36);
    OK(cudaEventElapsedTime(&milliseconds, start, end));
    EXPECT(milliseconds >= 19);

    OK(cudaEventRecord(untimed));
    FAILS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, start, untimed));
    FAILS(cudaErrorInvalidResourceHandle, cudaStreamSynchronize(blocking));
    cudaStream_t seen = 0;
    OK(cudaStreamAddCallback(apart, [](cudaStream_t s, cudaError_t, void *to) { *(cudaStream_t *)to = s; }, &seen, 0));
    OK(cudaDeviceSynchronize());
    EXPECT(seen == apart);

    pthread_t threads[4];
    for (pthread_t &thread : threads) {
        pthread_create(&thread, nullptr, [](void *) {
            int *own = number(0);
            for (int i = 0; i < 200; i++) affine<<<1, 1, 0, cudaStreamPerThread>>>(own, 1, i);
            EXPECT(read(own) == 19900);
            return OK(cudaFree(own)), (void *)0;
        }, nullptr);
    }
    for (pthread_t thread : threads) pthread_join(thread, nullptr);
}

void graphs() {
    cudaStream_t first, second;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    OK(cudaStreamCreate(&first)), OK(cudaStreamCreate(&second)), OK(cudaEventCreate(&event));
    int *x = number(1), *between, result = 0, calls = 0;

    auto capture = [&](int plus) {
        OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
        OK(cudaMallocAsync(&between, 4, first));
        shift<<<1, 1, 0, first>>>(between, x, 0);
        OK(cudaEventRecord(event, first)), OK(cudaStreamWaitEvent(second, event));
        affine<<<1, 1, 0, second>>>(between, 2, plus);
        OK(cudaEventRecord(event, second)), OK(cudaStreamWaitEvent(first, event));
        OK(cudaMemcpyAsync(x, between, 4, cudaMemcpyDeviceToDevice, first));
        OK(cudaFreeAsync(between, first));
        OK(cudaMemcpyAsync(&result, x, 4, cudaMemcpyDeviceToHost, first));
        OK(cudaLaunchHostFunc(first, [](void *count) { ++*(int *)count; }, &calls));
        OK(cudaStreamEndCapture(first, &graph));
    };
    capture(0);
    EXPECT(read(x) == 1);
    OK(cudaGraphInstantiate(&instance, graph)), OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(instance, first)), OK(cudaGraphLaunch(instance, second)), OK(cudaDeviceSynchronize());
    EXPECT(result == 10 && calls == 2);
    capture(100);
    cudaGraphExecUpdateResultInfo update;
    OK(cudaGraphExecUpdate(instance, graph, &update));
    OK(cudaGraphLaunch(instance, 0)), OK(cudaDeviceSynchronize());
    EXPECT(result == 122);

    int times = 2, plus = 1;
    void *arguments[] = {&x, &times, &plus};
    cudaKernelNodeParams launch = {(void *)affine, 1, 1, 0, arguments};
    cudaMemsetParams fill = {x, 0, 1000, 4, 1, 1};
    cudaGraphNode_t late, early;
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddKernelNode(&late, graph, nullptr, 0, &launch));
    OK(cudaGraphAddMemsetNode(&early, graph, nullptr, 0, &fill));
    OK(cudaGraphAddDependencies(graph, &early, &late, 1));
    FAILS(cudaErrorGraphExecUpdateFailure, cudaGraphExecUpdate(instance, graph, &update));
    OK(cudaGraphInstantiate(&instance, graph, nullptr, nullptr, 0));
    times = 3;
    OK(cudaGraphLaunch(instance, first));
    EXPECT(read(x) == 2001);
    OK(cudaGraphExecKernelNodeSetParams(instance, late, &launch)), OK(cudaGraphLaunch(instance, first));
    EXPECT(read(x) == 3001);
    OK(cudaGraphAddDependencies(graph, &late, &early, 1));
    FAILS(cudaErrorInvalidValue, cudaGraphInstantiate(&instance, graph));

    OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    FAILS(cudaErrorStreamCaptureImplicit, cudaMemset(x, 0, 4));
    FAILS(cudaErrorStreamCaptureInvalidated, cudaStreamEndCapture(first, &graph));
    OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    OK(cudaEventRecord(event, first)), OK(cudaStreamWaitEvent(second, event));
    affine<<<1, 1, 0, second>>>(x, 0, 0);
    FAILS(cudaErrorStreamCaptureUnjoined, cudaStreamEndCapture(first, &graph));
    EXPECT(read(x) == 3001);
}

__global__ void __launch_bounds__(96) tiled(int *x) {
    __shared__ int tile[96];
    tile[threadIdx.x] = threadIdx.x;
    __syncthreads();
    if (threadIdx.x == 0) *x = tile[blockDim.x - 1];
}

void devices() {
    cudaDeviceProp device;
    int value, blocks, threads, *x = number(0);
    OK(cudaGetDeviceProperties(&device, 0));
    OK(cudaDeviceGetAttribute(&value, cudaDevAttrMultiProcessorCount, 0));
    EXPECT(value == device.multiProcessorCount && value > 0 && device.name[0] && device.warpSize == 32);
    size_t available, total;
    OK(cudaMemGetInfo(&available, &total));
    EXPECT(0 < available && available <= total && total == device.totalGlobalMem);
    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, tiled));
    EXPECT(attributes.sharedSizeBytes == 384 && attributes.maxThreadsPerBlock == 96);
    OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, tiled));
    EXPECT(blocks > 0 && threads > 0 && threads <= 96);
    cudaLaunchConfig_t config = {1, 96};
    OK(cudaLaunchKernelEx(&config, tiled, x));
    EXPECT(read(x) == 95);
    void *arguments[] = {&x};
    FAILS(cudaErrorCooperativeLaunchTooLarge, cudaLaunchCooperativeKernel(tiled, 1 << 20, 96, arguments));
}

int main(int, char **arguments) {
#define PART(name) if (!strcmp(arguments[1], #name)) name(), puts(failures ? "FAIL" : "PASS");
    PART(errors) PART(memory) PART(streams) PART(graphs) PART(devices)
    return failures;
}
