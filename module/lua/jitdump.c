/* The files for Linux perf, for Lua. The VM's thread. */
#include "lua/call.h"

const struct binding jitdump_bindings[] = {{0}};
