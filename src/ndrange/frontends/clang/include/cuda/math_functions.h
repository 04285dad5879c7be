// Device code always has what this header declares.
#ifdef __CUDA__
#include <ndrange/device.h>
#endif
