/* Reads and splits the files under /proc. Any thread. */
#include "base/os/proc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

long
proc_status_number(const char *status, const char *name, int place)
{
	char lead[32];
	snprintf(lead, sizeof(lead), "\n%s:", name);
	char *at = strstr(status, lead);
	if (at == NULL)
		return -1;
	long number = strtol(at + strlen(lead), &at, 10);
	while (place-- > 0)
		number = strtol(at, &at, 10);
	return number;
}

int64_t
proc_stat_number(const char *stat, int place)
{
	/* The second field is the program's name, which may hold anything. */
	const char *field = strrchr(stat, ')');
	for (int i = 2; field != NULL && i < place; i++)
		field = strchr(field + 1, ' ');
	return field != NULL ? strtoll(field, NULL, 10) : 0;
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
