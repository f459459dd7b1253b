/*
 * The sources of malloc(). Each function of malloc.so jumps through a pointer
 * that they switch. Any thread.
 */
#pragma once

#include "sources/heap/allocations.h"
#include "sources/heap/native_blocks.h"

extern const struct source source_native_threads, source_native;

/** Fails, and says what to do, unless malloc() goes through malloc.so. */
int
native_check_preload(struct error *error);

/** Those of the latest start. */
struct native_blocks *
native_blocks(void);

void
native_after_fork(void);
