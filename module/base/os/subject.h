/*
 * The process that profiles are about: this one, unless the command watches
 * another. Set once, before anything is sampled. Any thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/os/proc.h"

extern struct subject {
	/** 0 for this process. */
	pid_t pid;
	/** Its descendants belong to it. */
	bool has_children;
	/** Paths that lead there even after its end; for this process, empty.
	 */
	char root[PROC_PATH_MAX], directory[PROC_PATH_MAX],
		program[PROC_PATH_MAX];
	/** Of another process: the CPU time of the sampled threads, and of all.
	 */
	_Atomic int64_t sampled_cpu_ns, cpu_ns;
	/** NULL, or that of our threads which are sampled besides the first. */
	int64_t (*_Atomic further_cpu_ns)(void);
} subject;

/** Holds the process's root, working directory and program open. */
int
subject_set(pid_t pid, struct error *error);

pid_t
subject_pid(void);
