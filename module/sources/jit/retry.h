/* Lets the compiler try a blacklisted function again. Not the VM's thread. */
#pragma once

#include "session/sampler/target.h"

/** Takes the file and the line of a site. Waits up to two seconds. */
int
jit_retry(const struct target *target, const char *file, uint32_t line,
	  struct error *error);
