/* Checks requests, and finds what answers them. The server's thread. */
#pragma once

#include "delivery/http/connection.h"

extern const struct service dispatch_service;
