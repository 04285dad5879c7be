// Device code always has what this header declares.
#include <ndrange/vectors.h>
