// A Level Zero driver for the real loader, which runs on Intel's OpenCL runtime for CPUs and is strict about misuse.
//
// ZE_TEST_OPENCL names that runtime's library. ZE_TEST_DRIVER may hold `old`, for a driver without in-order lists and
// counter-based events, and `cooperative`, for one that launches a single group cooperatively.
// It needs no header: structures are read at their offsets, which the specification fixes.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef uintptr_t word;
typedef uint32_t result;
enum { NOT_READY = 1, NO_MEMORY = 0x70000003, BUILD_FAILURE = 0x70000004, UNINITIALIZED = 0x78000001 };
enum { INVALID_ARGUMENT = 0x78000004, UNSUPPORTED_SIZE = 0x78000009 };
enum { TYPE_POINTER = 32, TYPE_FUNCTION = 33, WORKGROUP = 4, CROSS_WORKGROUP = 5 };  // of SPIR-V
enum { LARGEST = 16 << 20, MOST_ARGUMENTS = 512, TIME_BITS = 33 };

#define AT(type, structure, offset) (*(type *)((char *)(structure) + (offset)))
#define U32(structure, offset) AT(uint32_t, structure, offset)
#define NEXT(structure) AT(void *, structure, 8)
#define NEW(type) ((type *)calloc(1, sizeof(type)))
#define REQUIRE(condition) \
  if (!(condition)) return fprintf(stderr, "test driver: %s needs %s\n", __func__, #condition), INVALID_ARGUMENT

// OpenCL, through the driver's dispatch table. Every parameter is an integer or a pointer.
enum {
  GetDeviceIDs = 2, CreateContext = 4, CreateCommandQueue = 9, ReleaseCommandQueue = 11, ReleaseProgram = 29,
  BuildProgram = 30, GetProgramBuildInfo = 33, CreateKernel = 34, ReleaseKernel = 37, SetKernelArg = 38,
  GetEventInfo = 42, ReleaseEvent = 44, Flush = 46, Finish = 47, EnqueueNDRangeKernel = 59,
  EnqueueMarker = 105, EnqueueBarrier = 106, GetExtension = 107, SetKernelExecInfo = 135,
  CreateProgramWithIL = 138,
};
typedef word (*function)(word, word, word, word, word, word, word, word, word);
static word platform, device, context;
static int is_old, cooperates;

#define WORDS(f, a, b, c, d, e, g, h, i, j, ...) \
  f((word)(a), (word)(b), (word)(c), (word)(d), (word)(e), (word)(g), (word)(h), (word)(i), (word)(j))
#define CALL(f, ...) WORDS(f, __VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0, 0)
#define CL(name, ...) CALL((*(function **)platform)[name], __VA_ARGS__)
static function extension(const char *name) { return (function)CL(GetExtension, platform, name); }
#define USM(name, ...) CALL(extension("cl" #name "INTEL"), __VA_ARGS__)

typedef struct { word mark; int counts; } Event;  // also a fence
typedef struct { size_t size; word value; } Argument;
typedef struct { word handle; uint8_t spaces[MOST_ARGUMENTS]; } Module;  // with the storage class of each parameter
typedef struct { word handle; Module *module; size_t group[3]; int count; Argument arguments[MOST_ARGUMENTS]; } Kernel;
typedef struct Command {
  enum { BARRIER, COPY, FILL, LAUNCH } kind;
  const void *target, *source;
  size_t size, pattern_size, global[3];
  word pattern;
  Kernel *kernel;  // as it was when the command was appended
  Event *signal, *wait;
  uint64_t *time;
  struct Command *next;
} Command;
typedef struct { word queue; int is_closed; Command *first, *last; } List;  // also a queue

static result initialize(uint32_t flags) {
  const char *mode = getenv("ZE_TEST_DRIVER"), *path = getenv("ZE_TEST_OPENCL");
  is_old = mode && strstr(mode, "old"), cooperates = mode && strstr(mode, "cooperative");
  void *library = path ? dlopen(path, RTLD_NOW) : NULL;
  if (!library) return UNINITIALIZED;
  if (context) return 0;
  function find = (function)dlsym(library, "clGetExtensionFunctionAddress");
  CALL(((function)CALL(find, "clIcdGetPlatformIDsKHR")), 1, &platform);
  CL(GetDeviceIDs, platform, 2, 1, &device);
  context = CL(CreateContext, 0, 1, &device);
  return context ? 0 : UNINITIALIZED;
}

static result nothing(void) { return 0; }
static result list_one(uint32_t *count, void **handles) {
  static word objects[8];
  *count = 1;
  if (handles) *handles = objects;
  return 0;
}
static result list_devices(void *driver, uint32_t *count, void **handles) {
  static word objects[8];
  *count = 1;
  if (handles) *handles = objects;
  return 0;
}
static result api_version(void *driver, uint32_t *version) { return *version = is_old ? 0x10003 : 0x10009, 0; }
static result driver_properties(void *driver, void *answer) { return U32(answer, 32) = 0x01030007, 0; }
static result extensions(void *driver, uint32_t *count, char (*answers)[260]) {
  const char *names[] = {"ZE_experimental_relaxed_allocation_limits", "ZE_experimental_event_pool_counter_based"};
  if (!answers) *count = is_old ? 1 : 2;
  for (uint32_t i = 0; answers && i < *count; i++) strcpy(answers[i], names[i]), U32(answers[i], 256) = 0x10000;
  return 0;
}
static result device_properties(void *handle, void *answer) {
  U32(answer, 16) = 1, U32(answer, 20) = 0x8086, AT(uint64_t, answer, 40) = LARGEST;
  U32(answer, 68) = 2, U32(answer, 72) = 1, AT(uint64_t, answer, 80) = 1, U32(answer, 88) = TIME_BITS;
  strcpy((char *)answer + 112, "Test driver");
  return 0;
}
static result compute_properties(void *handle, void *answer) {
  // No sub-group sizes: the runtime below ends the process over some kernels that use its own.
  const uint32_t limits[] = {1024, 1024, 1024, 1024, INT32_MAX, INT32_MAX, INT32_MAX, 128 << 10, 0};
  memcpy((char *)answer + 16, limits, sizeof limits);
  return 0;
}
static result module_properties(void *handle, void *answer) {
  U32(answer, 16) = is_old ? 0x10002 : 0x10004, U32(answer, 20) = 7, U32(answer, 28) = 7, U32(answer, 36) = 2048;
  return 0;
}
static result queue_groups(void *handle, uint32_t *count, char (*answers)[40]) {
  *count = 2;
  if (answers) U32(answers[0], 16) = 2, U32(answers[1], 16) = cooperates ? 7 : 3;  // the first only copies
  return 0;
}
static result memory_properties(void *handle, uint32_t *count, void *answer) {
  *count = 1;
  if (answer) AT(uint64_t, answer, 32) = 8ull << 30;
  return 0;
}
static result access_properties(void *handle, void *answer) {
  U32(answer, 16) = U32(answer, 20) = U32(answer, 24) = 3;
  return 0;
}
static result create_context(void *driver, void *description, void **made) { return *made = NEW(Event), 0; }

static result allocated(void *description, size_t size, word address, void **made) {
  if (size > LARGEST && !(NEXT(description) && U32(NEXT(description), 0) == 0x20001)) {
    USM(MemFree, context, address);
    return UNSUPPORTED_SIZE;
  }
  return (*made = (void *)address) ? 0 : NO_MEMORY;
}
static result allocate_shared(void *c, void *description, void *host, size_t size, size_t align, void *d, void **made) {
  return allocated(description, size, USM(SharedMemAlloc, context, device, 0, size, align), made);
}
static result allocate_device(void *c, void *description, size_t size, size_t align, void *d, void **made) {
  return allocated(description, size, USM(DeviceMemAlloc, context, device, 0, size, align), made);
}
static result allocate_host(void *c, void *description, size_t size, size_t align, void **made) {
  return allocated(description, size, USM(HostMemAlloc, context, 0, size, align), made);
}
static result free_memory(void *c, void *address) {
  REQUIRE(!(int)USM(MemFree, context, address));
  return 0;
}

static result await(word mark, uint64_t timeout) {
  for (uint64_t waited = 0;; waited += 50000) {
    int status = 1;
    if (mark) CL(GetEventInfo, mark, 0x11D3, sizeof status, &status);
    if (!status) return 0;
    if (waited >= timeout) return NOT_READY;
    nanosleep(&(struct timespec){0, 50000}, NULL);
  }
}
static result create_pool(void *c, void *description, uint32_t count, void *devices, Event **made) {
  REQUIRE(!(is_old && NEXT(description)) && U32(description, 16) & 1);
  (*made = NEW(Event))->counts = NEXT(description) && U32(NEXT(description), 0) == 0x20014;
  return 0;
}
static result create_event(Event *pool, void *description, Event **made) {
  (*made = NEW(Event))->counts = pool->counts;
  return 0;
}
static result create_fence(void *queue, void *description, Event **made) { return *made = NEW(Event), 0; }
static result await_event(Event *event, uint64_t timeout) { return await(event->mark, timeout); }
static result reset_event(Event *event) {
  REQUIRE(!event->counts && (!event->mark || !await(event->mark, 0)));
  if (event->mark) CL(ReleaseEvent, event->mark);
  *event = (Event){0};
  return 0;
}
static result destroy_fence(Event *fence) {
  result status = reset_event(fence);
  free(fence);
  return status;
}

// OpenCL must be told which arguments are pointers. A module that is launched has one function.
static void find_pointers(const uint32_t *code, const uint32_t *end, Module *module) {
  uint8_t *spaces = calloc(code[3], 1);
  for (code += 5; code < end; code += *code >> 16) {
    if ((*code & 0xFFFF) == TYPE_POINTER) spaces[code[1]] = code[2];
    for (uint32_t i = 3; (*code & 0xFFFF) == TYPE_FUNCTION && i < *code >> 16; i++)
      module->spaces[i - 3] = spaces[code[i]];
  }
  free(spaces);
}
static result create_module(void *c, void *d, void *description, Module **made, word **log) {
  const uint32_t *code = AT(uint32_t *, description, 32);
  size_t size = AT(size_t, description, 24);
  REQUIRE(code[0] == 0x07230203 && code[1] <= (is_old ? 0x10200 : 0x10400));
  REQUIRE(strstr(AT(char *, description, 40), "-ze-opt-greater-than-4GB-buffer-required"));
  word program = *(*log = NEW(word)) = CL(CreateProgramWithIL, context, code, size);
  if (!program || (int)CL(BuildProgram, program, 0, 0, "")) return BUILD_FAILURE;
  (*made = NEW(Module))->handle = program;
  return find_pointers(code, code + size / 4, *made), 0;
}
static result destroy_module(Module *module) { return CL(ReleaseProgram, module->handle), free(module), 0; }
static result destroy_log(word *log) { return free(log), 0; }
static result read_log(word *log, size_t *size, char *text) {
  if (*log) return CL(GetProgramBuildInfo, *log, device, 0x1183, text ? *size : 0, text, size), 0;
  if (text) *text = 0;
  return *size = 1, 0;
}
static result create_kernel(Module *module, void *description, Kernel **made) {
  (*made = NEW(Kernel))->module = module;
  REQUIRE(((*made)->handle = CL(CreateKernel, module->handle, AT(char *, description, 24))));
  return 0;
}
static result destroy_kernel(Kernel *kernel) { return CL(ReleaseKernel, kernel->handle), free(kernel), 0; }
static result set_group(Kernel *kernel, uint32_t x, uint32_t y, uint32_t z) {
  kernel->group[0] = x, kernel->group[1] = y, kernel->group[2] = z;
  return 0;
}
static result cooperative_groups(Kernel *kernel, uint32_t *count) { return *count = cooperates, 0; }
static result set_argument(Kernel *kernel, uint32_t index, size_t size, const void *value) {
  REQUIRE(index < MOST_ARGUMENTS && size && (size <= sizeof(word) || !value));
  kernel->arguments[index] = (Argument){size};
  if (value) memcpy(&kernel->arguments[index].value, value, size);
  if (kernel->count <= (int)index) kernel->count = index + 1;
  return 0;
}
static result set_indirect(Kernel *kernel, uint32_t flags) {
  for (uint32_t kind = 0; kind < 3; kind++)
    CL(SetKernelExecInfo, kernel->handle, 0x4200 + kind, 4, &(uint32_t){flags >> kind & 1});
  return 0;
}

static result launch(word queue, Command *command) {
  static char busy;  // lists may be executed by several threads, which share the OpenCL kernel
  Kernel *kernel = command->kernel;
  int status = 0;
  while (__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE)) {}
  for (int index = 0; index < kernel->count && !status; index++) {
    Argument *argument = &kernel->arguments[index];
    int space = kernel->module->spaces[index];
    if (space == CROSS_WORKGROUP) status = USM(SetKernelArgMemPointer, kernel->handle, index, argument->value);
    else status = CL(SetKernelArg, kernel->handle, index, argument->size, space == WORKGROUP ? 0 : &argument->value);
  }
  if (!status) status = CL(EnqueueNDRangeKernel, queue, kernel->handle, 3, 0, command->global, kernel->group);
  __atomic_clear(&busy, __ATOMIC_RELEASE);
  REQUIRE(!status);
  return 0;
}
static result run(word queue, Command *command) {
  Event *signal = command->signal;
  if (command->wait) {
    REQUIRE(command->wait->mark);
    CL(EnqueueBarrier, queue, 1, &command->wait->mark);
  }
  if (command->kind == COPY)
    REQUIRE(!(int)USM(EnqueueMemcpy, queue, 0, command->target, command->source, command->size));
  if (command->kind == FILL)
    REQUIRE(!(int)USM(EnqueueMemFill, queue, command->target, &command->pattern, command->pattern_size, command->size));
  if (command->kind == LAUNCH) REQUIRE(!launch(queue, command));
  if (command->time) {
    struct timespec now;
    CL(Finish, queue), clock_gettime(CLOCK_MONOTONIC, &now);
    *command->time = (now.tv_sec * 1000000000ull + now.tv_nsec) % (1ull << TIME_BITS);
  }
  if (signal) {
    REQUIRE(!signal->mark || (signal->counts && !await(signal->mark, 0)));
    if (signal->mark) CL(ReleaseEvent, signal->mark);
    CL(EnqueueMarker, queue, 0, 0, &signal->mark);
  }
  return CL(Flush, queue), 0;
}
static result append(List *list, Command command) {
  if (list->queue) return run(list->queue, &command);
  REQUIRE(!list->is_closed && !(command.signal && command.signal->counts));
  REQUIRE(list->first || (command.kind == BARRIER && !command.signal));  // nothing else orders it after other lists
  Command *kept = memcpy(NEW(Command), &command, sizeof command);
  if (kept->kernel) kept->kernel = memcpy(NEW(Kernel), kept->kernel, sizeof(Kernel));
  list->last = *(list->first ? &list->last->next : &list->first) = kept;
  return 0;
}
#define EVENTS Event *signal, uint32_t waits, Event **events
#define APPEND(...) append(list, (Command){__VA_ARGS__, .signal = signal, .wait = waits ? *events : NULL})
static result append_barrier(List *list, EVENTS) { return APPEND(BARRIER); }
static result append_time(List *list, uint64_t *time, EVENTS) { return APPEND(BARRIER, .time = time); }
static result append_copy(List *list, void *target, void *source, size_t size, EVENTS) {
  return APPEND(COPY, target, source, size);
}
static result append_fill(List *list, void *target, void *pattern, size_t pattern_size, size_t size, EVENTS) {
  word bytes = 0;
  REQUIRE(pattern_size <= sizeof bytes && size % pattern_size == 0);
  memcpy(&bytes, pattern, pattern_size);
  return APPEND(FILL, target, NULL, size, pattern_size, .pattern = bytes);
}
static result append_advice(List *list, void *handle, void *address, size_t size, uint32_t advice) {
  REQUIRE(advice <= 7);
  return 0;
}
static result append_launch(List *list, Kernel *kernel, uint32_t *groups, EVENTS) {
  size_t *group = kernel->group;
  return APPEND(LAUNCH, .kernel = kernel, .global = {groups[0] * group[0], groups[1] * group[1], groups[2] * group[2]});
}
static result append_cooperative(List *list, Kernel *kernel, uint32_t *groups, EVENTS) {
  REQUIRE(cooperates && groups[0] * groups[1] * groups[2] == 1);
  return append_launch(list, kernel, groups, signal, waits, events);
}

static result create_queue(void *c, void *d, void *description, List **made) {
  REQUIRE(U32(description, 16) == 1 && U32(description, 28) == 2);
  (*made = NEW(List))->queue = CL(CreateCommandQueue, context, device, 2);
  return 0;
}
static result create_immediate(void *c, void *d, void *description, List **made) {
  REQUIRE(!is_old && U32(description, 24) == 2);
  return create_queue(c, d, description, made);
}
static result create_list(void *c, void *d, void *description, List **made) {
  REQUIRE(U32(description, 16) == 1);
  return *made = NEW(List), 0;
}
static result close_list(List *list) { return list->is_closed = 1, 0; }
static result reset_list(List *list) {
  for (Command *next; list->first; list->first = next) {
    next = list->first->next;
    free(list->first->kernel), free(list->first);
  }
  return list->is_closed = 0, 0;
}
static result destroy_list(List *list) {
  if (list->queue) CL(Finish, list->queue), CL(ReleaseCommandQueue, list->queue);
  return reset_list(list), free(list), 0;
}
static result execute(List *queue, uint32_t count, List **lists, Event *fence) {
  REQUIRE(count == 1 && lists[0]->is_closed);
  for (Command *command = lists[0]->first; command; command = command->next) REQUIRE(!run(queue->queue, command));
  return run(queue->queue, &(Command){BARRIER, .signal = fence});
}
static result await_list(List *list, uint64_t timeout) {
  // A marker would be late even on an idle queue, so a poll is given a moment.
  word mark = 0;
  CL(EnqueueMarker, list->queue, 0, 0, &mark), CL(Flush, list->queue);
  result status = await(mark, timeout + 500000);
  return CL(ReleaseEvent, mark), status;
}

#define TABLE(name, ...)                                                         \
  result zeGet##name##ProcAddrTable(uint32_t version, void **table) {            \
    void *const entries[] = {__VA_ARGS__};                                       \
    return memcpy(table, entries, sizeof entries), 0;                            \
  }
TABLE(Global, initialize)
TABLE(Driver, list_one, api_version, driver_properties, [4] = extensions)
TABLE(Device, list_devices, [2] = device_properties, compute_properties, module_properties, queue_groups,
      memory_properties, access_properties)
TABLE(Context, create_context)
TABLE(CommandQueue, create_queue, destroy_list, execute, await_list)
TABLE(CommandList, create_list, create_immediate, destroy_list, close_list, reset_list, append_time, append_barrier,
      [8] = append_copy, append_fill, [16] = nothing, append_advice, [22] = append_launch, append_cooperative,
      [28] = await_list)
TABLE(Fence, create_fence, destroy_fence, await_event, [4] = reset_event)
TABLE(EventPool, create_pool)
TABLE(Event, create_event, [3] = await_event, [5] = reset_event)
TABLE(Module, create_module, destroy_module)
TABLE(ModuleBuildLog, destroy_log, read_log)
TABLE(Kernel, create_kernel, destroy_kernel, [3] = set_group, [5] = cooperative_groups, set_argument, set_indirect)
TABLE(Mem, allocate_shared, allocate_device, allocate_host, free_memory)
