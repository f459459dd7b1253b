/* Reads and splits the files under /proc. Any thread. */
#include "base/os/proc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/file.h"

const char *
proc_path(pid_t pid, const char *name, char path[PROC_PATH_MAX])
{
	/* A pid of 0 prints as nothing. */
	snprintf(path, PROC_PATH_MAX, "/proc/%s%.0d/%s", pid == 0 ? "self" : "",
		 pid, name);
	return path;
}

int
proc_read(pid_t pid, const char *name, struct buffer *text, struct error *error)
{
	char path[PROC_PATH_MAX];
	buffer_truncate(text, 0);
	return file_read(proc_path(pid, name, path), BUFFER_SIZE_MAX, text,
			 error);
}

/** The number with that place in a stat file, as proc(5) counts; or 0. */
static int64_t
stat_number(const char *stat, int place)
{
	/* The second field is the program's name, which may hold anything. */
	const char *field = strrchr(stat, ')');
	for (int i = 2; field != NULL && i < place; i++)
		field = strchr(field + 1, ' ');
	return field != NULL ? strtoll(field, NULL, 10) : 0;
}

int64_t
proc_age_ns(pid_t pid)
{
	enum { STAT_START_FIELD = 22 };
	struct buffer text = {0};
	struct error ignored;
	proc_read(pid, "stat", &text, &ignored);
	int64_t ticks = stat_number(buffer_text(&text), STAT_START_FIELD) + 1;
	buffer_destroy(&text);
	return clock_ns(CLOCK_BOOTTIME) -
	       ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

bool
mapping_next(char **rest, struct mapping *mapping)
{
	enum { WORDS_BEFORE_NAME = 3 };
	char *line = strsep(rest, "\n");
	if (line == NULL || *line == '\0')
		return false;
	char *range = strsep(&line, " ");
	mapping->start = strtoull(range, &range, 16);
	mapping->end = strtoull(range + (*range != '\0'), NULL, 16);
	mapping->access = line != NULL ? strsep(&line, " ") : "";
	for (int i = 0; i < WORDS_BEFORE_NAME; i++)
		strsep(&line, " ");
	mapping->name = line != NULL ? line + strspn(line, " ") : "";
	return true;
}
