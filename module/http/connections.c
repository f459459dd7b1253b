/* The table of open connections, guarded by fork_hold(). Any thread. */
#include "http/connections.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "os/descriptors.h"

#define BRIEF_TIMEOUT_NS NS_PER_SECOND

/*
 * libmicrohttpd closes the descriptor, at times without telling us, and the
 * host may get the same number next. So a socket is known by its inode.
 */
struct slot {
	int fd;
	dev_t device;
	/** 0 in a free slot. */
	ino_t inode;
	/** 0 once released. */
	int64_t deadline;
};

static struct slot slots[CONNECTIONS_MAX + SURPLUS_MAX];

/** Frees the slot if its socket is gone. */
static bool
slot_is_open(struct slot *slot)
{
	struct stat file;
	if (slot->inode != 0 &&
	    (fstat(slot->fd, &file) != 0 || file.st_dev != slot->device ||
	     file.st_ino != slot->inode))
		*slot = (struct slot){0};
	return slot->inode != 0;
}

static struct slot *
slot_find(int fd)
{
	for (struct slot *at = slots; at < slots + lengthof(slots); at++) {
		if (at->fd == fd && at->deadline != 0 && slot_is_open(at))
			return at;
	}
	return NULL;
}

static bool
slot_take(int fd)
{
	size_t i = 0;
	while (i < lengthof(slots) && slot_is_open(&slots[i]))
		i++;
	struct stat file;
	if (i == lengthof(slots) || fstat(fd, &file) != 0)
		return false;
	slots[i] =
		(struct slot){fd, file.st_dev, file.st_ino,
			      clock_ns(CLOCK_MONOTONIC) +
				      (i < CONNECTIONS_MAX ? REQUEST_TIMEOUT_NS
							   : BRIEF_TIMEOUT_NS)};
	return true;
}

int
connection_accept(int listener, union address *peer, socklen_t *peer_size)
{
	fork_hold();
	int fd = accept4(listener, &peer->any, peer_size,
			 SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd >= 0 && !slot_take(fd)) {
		close(fd);
		fd = -1;
		errno = ECONNABORTED;
	}
	fork_release();
	return fd;
}

bool
connection_is_surplus(int fd)
{
	fork_hold();
	const struct slot *slot = slot_find(fd);
	fork_release();
	return slot == NULL || slot >= slots + CONNECTIONS_MAX;
}

static void
set_deadline(int fd, int64_t deadline)
{
	fork_hold();
	struct slot *slot = slot_find(fd);
	if (slot != NULL)
		slot->deadline = deadline;
	fork_release();
}

void
connection_set_timeout(int fd, int64_t ns)
{
	set_deadline(fd, clock_ns(CLOCK_MONOTONIC) + ns);
}

void
connection_release(int fd)
{
	set_deadline(fd, 0);
}

void
connections_hurry(void)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	fork_hold();
	for (struct slot *at = slots; at < slots + lengthof(slots); at++) {
		if (at->deadline <= now + REQUEST_TIMEOUT_NS)
			at->deadline =
				MIN(at->deadline, now + BRIEF_TIMEOUT_NS);
	}
	fork_release();
}

bool
connections_expire(void)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	bool is_any_open = false;
	fork_hold();
	for (struct slot *at = slots; at < slots + lengthof(slots); at++) {
		if (at->deadline == 0 || !slot_is_open(at))
			continue;
		is_any_open = true;
		if (at->deadline <= now)
			shutdown(at->fd, SHUT_RDWR);
	}
	fork_release();
	return is_any_open;
}

/** Returns false when the deadline comes first. */
static bool
wait_for(int fd, short events, int closing_fd, int64_t deadline)
{
	struct pollfd wanted[] = {{.fd = fd, .events = events},
				  {.fd = closing_fd, .events = POLLIN}};
	for (int64_t left; (left = deadline - clock_ns(CLOCK_MONOTONIC)) > 0;) {
		struct timespec timeout = timespec_from_ns(left);
		int ready = ppoll(wanted, lengthof(wanted), &timeout, NULL);
		if (ready > 0 || (ready < 0 && errno != EINTR))
			return true;
	}
	return false;
}

bool
connection_wait_for_hangup(int fd, int closing_fd, int64_t ns)
{
	return wait_for(fd, POLLRDHUP, closing_fd,
			clock_ns(CLOCK_MONOTONIC) + ns);
}

void
connection_drain(int fd)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + BRIEF_TIMEOUT_NS;
	char discarded[16 << 10];
	while (wait_for(fd, POLLIN, -1, deadline) &&
	       recv(fd, discarded, sizeof(discarded), 0) > 0)
		continue;
}

static void
connections_after_fork(void)
{
	for (struct slot *at = slots; at < slots + lengthof(slots); at++) {
		if (slot_is_open(at))
			close(at->fd);
		*at = (struct slot){0};
	}
}

__attribute__((constructor)) static void
connections_on_load(void)
{
	pthread_atfork(NULL, NULL, connections_after_fork);
}
