/*
 * Copies of our environment variables. getenv() on a thread of ours could crash
 * while the host calls setenv().
 */
#pragma once

enum variable { VARIABLE_MEMORY_MB, VARIABLE_DEBUG_DIRS, VARIABLE_COUNT };

/** Reads them anew. Only in a call from the application. */
void
environment_refresh(void);

/** NULL if it is not set. The text stays valid. Any thread. */
const char *
environment_get(enum variable variable);
