/*
 * The private directory through which the processes of one server find each
 * other. Anything in it may be removed at any time. The server's thread.
 *
 *   PID.sock   a member's socket, on which it answers HTTP for itself alone
 *   ids        a `struct group_page`, mapped by all
 *   metrics    see totals.h
 *   departed/  what members have handed over; see handover.h
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "base/error.h"
#include "delivery/group/page.h"
#include "delivery/group/roster.h"

enum { GROUP_MEMBERS_MAX = 256 };

struct group {
	/** Absolute, once it has been opened. */
	char path[PATH_MAX];
	/** `directory_fd` keeps its number, so any thread may use that. */
	int directory_fd, ids_fd;
	/** NULL until it has been opened. It moves if its file is replaced. */
	struct group_page *page;
	struct stat page_file, socket_file;
	struct roster roster;
	/** Why this process could not make its files again; else code 0. */
	struct error failure;
	/** This process listens, or would if it could. */
	bool is_member;
	/** This process is exiting, and may wait for the end of a scrape. */
	bool may_linger;
	/** While it writes what this process leaves; else NULL. */
	struct handover *handover;
};

#define GROUP_NONE                                                             \
	((struct group){                                                       \
		.directory_fd = -1, .ids_fd = -1, .roster = ROSTER_NONE})

/**
 * Makes the directory and its page if need be, and checks them. Call it again
 * to restore what has been removed. Close the group in either case.
 */
int
group_open(struct group *group, const char *path, struct error *error);

void
group_close(struct group *group);

/** Later profiles get higher ids. */
void
group_reserve_id(struct group_page *page, uint32_t id);

/** Does not wait, since its holder may be stopped. */
bool
group_try_lock(const struct group *group);

void
group_unlock(const struct group *group);

/** Makes `*fd` a listening socket, unless it is one that still has its file. */
int
group_listen(struct group *group, int *fd, struct error *error);

/** Removes the file of that socket. */
void
group_withdraw(struct group *group);

/** Returns their count, or -1. They are in order; some may have lost files. */
int
group_members(const struct group *group, pid_t pids[GROUP_MEMBERS_MAX],
	      struct error *error);

/** Whether that process is a member at present. */
bool
group_has(const struct group *group, pid_t pid);

/**
 * Does not wait. Fails with ESRCH for a member that has gone, and removes its
 * file; with ENOENT for one that lives, but has lost its file.
 */
int
group_connect(const struct group *group, pid_t pid);

/** Whether the other end of a socket runs as this process's user. */
bool
group_trusts(int fd);
