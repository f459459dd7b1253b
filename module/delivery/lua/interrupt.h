/* Lets the command answer Ctrl-C with what it has sampled. Any thread. */
#pragma once

#include <stdbool.h>

/** Whether SIGINT or SIGTERM has come since core.catch_interrupt(). */
bool
interrupt_has_come(void);
