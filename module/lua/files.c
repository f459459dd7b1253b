/* Saved profiles, for the command line. The VM's thread. */
#include "lua/call.h"

const struct binding file_bindings[] = {{0}};
