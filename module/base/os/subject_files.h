/*
 * Opens a file whose name another process has chosen. Root must not read for
 * it what it could not read itself. Any thread.
 */
#pragma once

#include <sys/types.h>

/** From now on, files are opened with no more rights than this process has. */
void
subject_files_limit_to(pid_t pid);

/**
 * Opens a regular file in the subject's root or working directory. Returns -1
 * and sets errno on failure.
 */
int
subject_files_open(const char *path);
