/* What /proc tells of any process. Any thread. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

enum { PROC_PATH_MAX = 96 };

/** A pid of 0 is this process. */
const char *
proc_path(pid_t pid, const char *name, char path[PROC_PATH_MAX]);

/** Replaces the text, with nothing on failure. */
int
proc_read(pid_t pid, const char *name, struct buffer *text,
	  struct error *error);

/** Since the end of the clock tick in which it began. */
int64_t
proc_age_ns(pid_t pid);

struct mapping {
	uintptr_t start, end;
	const char *access;
	/** Empty for anonymous memory. */
	const char *name;
};

/** Takes the next line off the text of a maps file, which it changes. */
bool
mapping_next(char **rest, struct mapping *mapping);

enum { THREAD_LIST_MAX = 256 };

struct thread_list {
	int count;
	struct listed_thread {
		pid_t id;
		char name[16];
	} all[THREAD_LIST_MAX];
};

/** The first line of a file of any process's thread; false for no byte. */
bool
thread_read_line(pid_t pid, pid_t thread, const char *name, char *line,
		 size_t room);

/** Of this process: the oldest if there are too many, none without /proc. */
void
thread_list_read(struct thread_list *list);

/** -1 once it has ended. It reads no file. */
int64_t
thread_cpu_ns(pid_t thread);
