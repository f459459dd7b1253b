/*
 * The life of the server. Any thread may start and close it; a thread of its
 * own accepts connections and takes it apart in the end.
 */
#include "http/server.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "base/descriptors.h"
#include "base/thread.h"
#include "base/util.h"
#include "http/connections.h"
#include "http/daemon.h"
#include "http/listener.h"

enum { EXPIRY_PERIOD_MS = 1000, ACCEPT_RETRY_MS = 100 };

/** A request that is deep in an export must not hold up the host's exit. */
#define EXIT_PATIENCE_NS (500 * NS_PER_MS)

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
	/** An eventfd that tells the thread to end. */
	int closing_fd;
} server;

static void
take_apart(void)
{
	listener_close(&server.listener);
	daemon_stop(&server.daemon);
	settings_destroy(&server.settings);
}

/** Returns false when a retry at once would fail too. */
static bool
accept_connection(void)
{
	union address peer;
	socklen_t size = sizeof(peer);
	int fd = connection_accept(server.listener.fd, &peer, &size);
	if (fd < 0)
		return errno == EAGAIN || errno == ECONNABORTED;
	/* It closes the descriptor if it fails. */
	MHD_add_connection(server.daemon.handle, fd, &peer.any, size);
	return true;
}

static void *
serve(void *unused)
{
	struct pollfd events[] = {{.fd = server.closing_fd, .events = POLLIN},
				  {.fd = server.listener.fd, .events = POLLIN}};
	const struct pollfd *closing = &events[0], *client = &events[1];
	while (closing->revents == 0) {
		int timeout = connections_expire() ? EXPIRY_PERIOD_MS : -1;
		if (poll(events, lengthof(events), timeout) < 0 ||
		    (client->revents != 0 && !accept_connection()))
			thread_sleep(ACCEPT_RETRY_MS * NS_PER_MS);
	}
	take_apart();
	pthread_mutex_lock(&lock);
	descriptor_close(server.closing_fd);
	phase = IDLE;
	pthread_cond_broadcast(&closed);
	pthread_mutex_unlock(&lock);
	return unused;
}

static int
assemble(struct options options, struct error *error)
{
	server = (struct server){.listener.fd = -1, .closing_fd = -1};
	if (settings_parse(options, &server.settings, error) != 0 ||
	    daemon_start(&server.daemon, &server.settings, error) != 0 ||
	    listener_open(&server.listener, &server.settings, &server.info,
			  error) != 0)
		return -1;
	fork_hold();
	server.closing_fd = descriptor_track(eventfd(0, EFD_CLOEXEC));
	fork_release();
	if (server.closing_fd < 0)
		return error_from_errno(error, "cannot start the HTTP server");
	return thread_start("ljprof-http", serve, NULL, error);
}

static bool
close_within(uint32_t serial, int64_t patience_ns)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + patience_ns;
	pthread_mutex_lock(&lock);
	bool is_match = phase == SERVING &&
			(serial == 0 || serial == server.info.serial);
	if (is_match) {
		phase = CLOSING;
		eventfd_write(server.closing_fd, 1);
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
	close_within(0, EXIT_PATIENCE_NS);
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
		descriptor_close(server.closing_fd);
		phase = IDLE;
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
	return close_within(serial, ENDLESS_PATIENCE_NS);
}
