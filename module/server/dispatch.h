/* Checks requests, and finds what answers them. The server's thread. */
#pragma once

#include "http/connection.h"

extern const struct service dispatch_service;
