#include <hip/device_functions.h>
