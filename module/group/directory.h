/*
 * The private directory through which the processes of one server find each
 * other. Any thread.
 *
 *   PID.sock   a member's socket, on which it answers HTTP for itself alone
 *   ids        two counters, mapped by all; locked while one joins
 *   departed/  what members have handed over; see handover.h
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

enum { GROUP_MEMBERS_MAX = 256 };

struct group {
	int directory_fd, ids_fd;
	/** The latest profile id, and how often the lock has been released. */
	_Atomic uint32_t *latest_id, *releases;
	/** This process is exiting, and may wait for the end of a scrape. */
	bool may_linger;
};

/**
 * Makes the directory if need be, and checks it. Close the group in either
 * case.
 */
int
group_open(struct group *group, const char *path, struct error *error);

void
group_close(struct group *group);

/** Keeps others from joining, until group_unlock(). */
int
group_lock(const struct group *group, int64_t deadline, struct error *error);

void
group_unlock(const struct group *group);

/** Returns this process's listening socket, or -1. */
int
group_listen(const struct group *group, struct error *error);

/** Removes the file of that socket. */
void
group_withdraw(const struct group *group);

/** Returns how many there are, in order, or -1. Some may have died. */
int
group_members(const struct group *group, pid_t pids[GROUP_MEMBERS_MAX],
	      struct error *error);

/**
 * Does not wait. Fails with ESRCH for a member that has gone, and removes its
 * file.
 */
int
group_connect(const struct group *group, pid_t pid);

/** Whether the other end of a socket runs as this process's user. */
bool
group_trusts(int fd);
