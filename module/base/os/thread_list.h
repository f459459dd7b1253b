/* The threads of this process, by /proc. Any thread that may read files. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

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

/** Takes the oldest where there are too many, and none without /proc. */
void
thread_list_read(struct thread_list *list);

/** -1 once it has ended. It reads no file. */
int64_t
thread_cpu_ns(pid_t thread);
