/*
 * The processes of a group, as the kernel knows them. Each has a read lock on
 * one byte of the directory *above* the group's, at an offset made of the
 * group's name and its pid. No cleaner can remove that, it needs no thread to
 * keep it up, and it ends with the process. It keeps nobody out. Any thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum roster_role { ROSTER_JOINING, ROSTER_MEMBER };

struct roster {
	/** The first parent, and the latest if that has been replaced. */
	int fds[2];
	uint64_t name_hash;
};

#define ROSTER_NONE ((struct roster){.fds = {-1, -1}})

/** For an absolute path; may be repeated. Without access, it stays empty. */
void
roster_open(struct roster *roster, const char *path);

void
roster_close(struct roster *roster);

void
roster_set(const struct roster *roster, enum roster_role role, bool has_role);

/** Only of other processes. */
bool
roster_has(const struct roster *roster, enum roster_role role, pid_t pid);

/** The lowest pid above `after` of another process, or 0. */
pid_t
roster_next(const struct roster *roster, enum roster_role role, pid_t after);
