/*
 * The life of the server. Any thread may start and close it; a thread of its
 * own accepts connections and takes it apart in the end.
 */
#include "server/server.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/util.h"
#include "group/member.h"
#include "http/connections.h"
#include "os/descriptors.h"
#include "os/thread.h"

enum { EXPIRY_PERIOD_MS = 1000, ACCEPT_RETRY_MS = 100, DRAIN_PERIOD_MS = 5 };

/** A request that is deep in an export must not hold up the host's exit. */
#define EXIT_TIMEOUT_NS (500 * NS_PER_MS)

/** In a group, a request may have come to a worker just as it exits. */
#define DRAIN_TIMEOUT_NS (5 * NS_PER_SECOND)

enum phase { IDLE, SERVING, CLOSING, LEFT_IN_PARENT };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t closed;
static uint32_t last_serial;
static enum phase phase;

/** Constant while the thread runs, which alone takes it apart. */
static struct server {
	struct server_info info;
	struct settings settings;
	struct listener listener;
	struct daemon daemon;
	struct member member;
} server;

static void
take_apart(void)
{
	listener_close(&server.listener);
	daemon_stop(&server.daemon);
	member_leave(&server.member);
}

/** Returns false when a retry at once would fail too. */
static bool
accept_connection(const struct pollfd *listener)
{
	if (listener->revents == 0)
		return true;
	union address peer;
	socklen_t size = sizeof(peer);
	int fd = connection_accept(listener->fd, &peer, &size);
	if (fd < 0)
		return errno == EAGAIN || errno == ECONNABORTED;
	bool is_member = listener->fd == server.member.fd;
	if (is_member && !member_admit(fd, &server.listener)) {
		close(fd);
		return true;
	}
	/* It closes the descriptor if it fails. */
	MHD_add_connection(
		(is_member ? server.member.daemon : server.daemon).handle, fd,
		&peer.any, size);
	return true;
}

/** Returns whether `closing_fd`, which may be -1, has become readable. */
static bool
accept_connections(int closing_fd, int timeout)
{
	struct pollfd events[] = {{.fd = closing_fd, .events = POLLIN},
				  {.fd = server.listener.fd, .events = POLLIN},
				  {.fd = server.member.fd, .events = POLLIN}};
	if (poll(events, lengthof(events), timeout) < 0 ||
	    !accept_connection(&events[1]) || !accept_connection(&events[2]))
		thread_sleep(ACCEPT_RETRY_MS * NS_PER_MS);
	return events[0].revents != 0;
}

static void
serve_until_quiet(int64_t deadline)
{
	do
		accept_connections(-1, DRAIN_PERIOD_MS);
	while (connections_expire() && clock_ns(CLOCK_MONOTONIC) < deadline);
}

/** Leaves new clients to the other members, and finishes with its own. */
static void
drain(void)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + DRAIN_TIMEOUT_NS;
	listener_close(&server.listener);
	connections_hurry();
	/* Its own clients still need it as a member, if it is the last. */
	serve_until_quiet(deadline);
	member_withdraw(&server.member);
	serve_until_quiet(deadline);
}

static void
release_settings(void)
{
	descriptor_close(server.settings.closing_fd);
	settings_destroy(&server.settings);
	phase = IDLE;
}

static void *
serve(void *unused)
{
	while (!accept_connections(server.settings.closing_fd,
				   connections_expire() ? EXPIRY_PERIOD_MS
							: -1))
		continue;
	if (server.settings.group != NULL)
		drain();
	take_apart();
	pthread_mutex_lock(&lock);
	release_settings();
	pthread_cond_broadcast(&closed);
	pthread_mutex_unlock(&lock);
	return unused;
}

static int
assemble(struct options options, struct error *error)
{
	server = (struct server){.listener.fd = -1, .member = MEMBER_NONE};
	struct settings *settings = &server.settings;
	if (settings_parse(options, settings, error) != 0)
		return -1;
	fork_hold();
	settings->closing_fd = descriptor_track(eventfd(0, EFD_CLOEXEC));
	fork_release();
	if (settings->closing_fd < 0)
		return error_from_errno(error, "cannot start the HTTP server");
	if (daemon_start(&server.daemon, settings, error) != 0 ||
	    (settings->group_path != NULL
		     ? member_join(&server.member, settings, &server.listener,
				   &server.info, error)
		     : listener_open(&server.listener, settings, &server.info,
				     error)) != 0)
		return -1;
	return thread_start("ljprof-http", serve, NULL, error);
}

static bool
close_within(uint32_t serial, int64_t timeout_ns)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + timeout_ns;
	pthread_mutex_lock(&lock);
	bool is_match = phase == SERVING &&
			(serial == 0 || serial == server.info.serial);
	if (is_match) {
		phase = CLOSING;
		eventfd_write(server.settings.closing_fd, 1);
		deadline +=
			server.settings.group != NULL ? DRAIN_TIMEOUT_NS : 0;
	}
	while (phase == CLOSING && clock_ns(CLOCK_MONOTONIC) < deadline)
		thread_wait_until(&closed, &lock, deadline);
	pthread_mutex_unlock(&lock);
	return is_match;
}

static void
server_at_exit(void)
{
	/* A signal handler may call exit() on the thread that has the lock. */
	if (pthread_mutex_trylock(&lock) != 0)
		return;
	pthread_mutex_unlock(&lock);
	close_within(0, EXIT_TIMEOUT_NS);
}

/** Abandons the server: its threads are gone and its descriptors closed. */
static void
server_after_fork(void)
{
	pthread_mutex_init(&lock, NULL);
	thread_condition_init(&closed);
	if (phase != LEFT_IN_PARENT)
		phase = phase == SERVING ? LEFT_IN_PARENT : IDLE;
}

static void
server_prepare(void)
{
	thread_condition_init(&closed);
	pthread_atfork(NULL, NULL, server_after_fork);
	atexit(server_at_exit);
}

int
server_start(struct options options, struct server_info *info,
	     struct error *error)
{
	static pthread_once_t prepared = PTHREAD_ONCE_INIT;
	pthread_once(&prepared, server_prepare);
	pthread_mutex_lock(&lock);
	int status = -1;
	if (phase == SERVING || phase == CLOSING) {
		error_set(error, EBUSY, "the server is running already, on %s",
			  server.info.url);
	} else if (assemble(options, error) != 0) {
		take_apart();
		release_settings();
	} else {
		server.info.serial = ++last_serial;
		*info = server.info;
		phase = SERVING;
		status = 0;
	}
	pthread_mutex_unlock(&lock);
	return status;
}

int
server_current(struct server_info *info, struct error *error)
{
	pthread_mutex_lock(&lock);
	int status = 0;
	if (phase == SERVING)
		*info = server.info;
	else if (phase == LEFT_IN_PARENT)
		status = error_set(error, ECHILD,
				   "the server on %s stayed in the parent of a "
				   "fork; call serve() again in this process",
				   server.info.url);
	else
		status = error_set(error, ENOENT, "no server is running");
	pthread_mutex_unlock(&lock);
	return status;
}

bool
server_close(uint32_t serial)
{
	return close_within(serial, ENDLESS_TIMEOUT_NS);
}
