/* Opens and closes the listening socket. Any thread. */
#include "delivery/http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/os/descriptors.h"
#include "base/os/futex.h"
#include "base/os/thread.h"

enum { BACKLOG = 128 };

/** After daemon(3), the parent holds the address until it has exited. */
#define PARENT_EXIT_TIMEOUT_NS (500 * NS_PER_MS)

/** The process that listens, or 0, and where. A forked child inherits this. */
static _Atomic pid_t holder;
static union address held_address;

void
listener_describe(const union address *address, const struct settings *settings,
		  struct server_info *info)
{
	bool is_tls = settings->cert_path != NULL;
	if (address->any.sa_family == AF_UNIX) {
		snprintf(info->url, sizeof(info->url), "unix:%s",
			 address->local.sun_path);
		return;
	}
	bool is_v6 = address->any.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN];
	inet_ntop(address->any.sa_family,
		  is_v6 ? (const void *)&address->v6.sin6_addr
			: (const void *)&address->v4.sin_addr,
		  host, sizeof(host));
	info->port =
		ntohs(is_v6 ? address->v6.sin6_port : address->v4.sin_port);
	snprintf(info->url, sizeof(info->url), "%s://%s%s%s:%d",
		 is_tls ? "https" : "http", is_v6 ? "[" : "", host,
		 is_v6 ? "]" : "", info->port);
}

/** A killed process leaves its socket's file behind. Any other file stays. */
static void
remove_stale_socket(const union address *address)
{
	struct stat file;
	if (lstat(address->local.sun_path, &file) != 0 ||
	    !S_ISSOCK(file.st_mode))
		return;
	int probe = descriptor_socket(AF_UNIX);
	if (probe >= 0 &&
	    connect(probe, &address->any, sizeof(address->local)) != 0 &&
	    errno == ECONNREFUSED)
		unlink(address->local.sun_path);
	descriptor_close(probe);
}

static int
bind_local(struct listener *listener, const struct settings *settings)
{
	const union address *address = &settings->address;
	const char *path = address->local.sun_path;
	remove_stale_socket(address);
	if (bind(listener->fd, &address->any, sizeof(address->local)) != 0 ||
	    lstat(path, &listener->file) != 0)
		return -1;
	listener->path = realpath(path, NULL);
	/* Nobody can connect before listen(), so the mode comes in time. */
	return listener->path != NULL ? chmod(path, settings->socket_mode) : -1;
}

/** Updates the address with the port that was picked. */
static int
bind_tcp(int fd, union address *address)
{
	socklen_t size = sizeof(*address);
	int on = 1;
	if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
	    bind(fd, &address->any, size) != 0)
		return -1;
	return getsockname(fd, &address->any, &size);
}

static bool
is_wanted(union address found, const union address *wanted)
{
	if (found.any.sa_family != wanted->any.sa_family)
		return false;
	if (found.any.sa_family == AF_UNIX)
		return strcmp(found.local.sun_path, wanted->local.sun_path) ==
		       0;
	/* The port has the same place in both families. */
	if (wanted->v4.sin_port == 0)
		found.v4.sin_port = 0;
	if (found.any.sa_family == AF_INET6)
		return found.v6.sin6_port == wanted->v6.sin6_port &&
		       IN6_ARE_ADDR_EQUAL(&found.v6.sin6_addr,
					  &wanted->v6.sin6_addr);
	return found.v4.sin_port == wanted->v4.sin_port &&
	       found.v4.sin_addr.s_addr == wanted->v4.sin_addr.s_addr;
}

static int
try_listen(struct listener *listener, const struct settings *settings,
	   union address *address)
{
	descriptor_close(listener->fd);
	listener->fd = descriptor_socket(address->any.sa_family);
	if (listener->fd < 0 ||
	    (address->any.sa_family == AF_UNIX
		     ? bind_local(listener, settings)
		     : bind_tcp(listener->fd, address)) != 0)
		return -1;
	return listen(listener->fd, BACKLOG);
}

int
listener_open(struct listener *listener, const struct settings *settings,
	      struct server_info *info, struct error *error)
{
	union address address = settings->address;
	listener_describe(&address, settings, info);
	*listener = (struct listener){.fd = -1};
	bool is_parents = holder != 0 && holder != getpid() &&
			  is_wanted(held_address, &address);
	int64_t deadline = deadline_in(is_parents ? PARENT_EXIT_TIMEOUT_NS : 0);
	while (try_listen(listener, settings, &address) != 0) {
		if (errno != EADDRINUSE ||
		    clock_ns(CLOCK_MONOTONIC) >= deadline)
			return error_from_errno(error, "cannot listen on %s",
						info->url);
		thread_sleep(2 * NS_PER_MS);
	}
	held_address = address;
	holder = getpid();
	listener_describe(&address, settings, info);
	return 0;
}

bool
listener_adopt(struct listener *listener, int fd,
	       const struct settings *settings, struct server_info *info)
{
	union address found = {.local = {0}};
	socklen_t size = sizeof(found);
	if (fd < 0 || getsockname(fd, &found.any, &size) != 0 ||
	    !is_wanted(found, &settings->address))
		return false;
	*listener = (struct listener){.fd = fd};
	held_address = found;
	holder = getpid();
	listener_describe(&found, settings, info);
	return true;
}

void
listener_share(struct listener *listener)
{
	free(listener->path);
	listener->path = NULL;
}

bool
file_is_at(const char *path, const struct stat *file)
{
	struct stat found;
	return lstat(path, &found) == 0 && found.st_dev == file->st_dev &&
	       found.st_ino == file->st_ino;
}

void
listener_close(struct listener *listener)
{
	if (listener->path != NULL &&
	    file_is_at(listener->path, &listener->file))
		unlink(listener->path);
	if (holder == getpid())
		holder = 0;
	descriptor_close(listener->fd);
	free(listener->path);
	*listener = (struct listener){.fd = -1};
}
