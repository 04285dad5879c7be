// Ends in the way that its argument names.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

__global__ void say(int x) { printf("kernel %d\n", x); }
__global__ void put(int *x) { *x = 1; }

struct Global {
    int *memory;
    Global() { printf("made %d\n", cudaMalloc(&memory, 4)); }
    ~Global() { printf("freed %d\n", cudaFree(memory)); }
} global;

int recurse(volatile int *depth) {
    volatile int deeper = *depth + 1;
    return deeper < 0 ? 0 : recurse(&deeper) + deeper;
}

int main(int count, char **arguments) {
    auto is = [=](const char *how) { return !strcmp(arguments[1], how); };
    int *volatile nowhere = (int *)64, status;
    atexit([] { puts("atexit"); });
    if (is("return")) {
        say<<<1, 1>>>(1);
        cudaDeviceSynchronize();
        puts("host");
        say<<<1, 1>>>(2);
    }
    if (is("thread")) {
        pthread_t thread;
        pthread_create(&thread, nullptr, [](void *) -> void * { exit(9); }, nullptr);
        pause();
    }
    if (is("callback")) cudaLaunchHostFunc(0, [](void *) { exit(8); }, nullptr), cudaDeviceSynchronize();
    if (is("fork")) {
        if (!fork()) exit(cudaDeviceSynchronize());
        return wait(&status), 10 + WEXITSTATUS(status);
    }
    if (is("segfault")) *nowhere = 1;
    if (is("assert")) assert(count == 0);
    if (is("throw")) throw 1;
    if (is("copy")) cudaMemcpy(global.memory, nowhere, 4, cudaMemcpyHostToDevice);
    if (is("overflow")) return recurse(&count);
    if (is("kernel")) put<<<1, 1>>>(nowhere), cudaDeviceSynchronize();
    return 7;
}
