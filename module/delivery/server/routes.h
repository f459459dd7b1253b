/* The paths that give data or act on the profiler. The server's thread. */
#pragma once

#include "delivery/http/request.h"

/** NULL when there is no such route. */
const struct route *
route_find(const char *path);
