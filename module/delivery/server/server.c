/*
 * The life of the server. Any thread may start and close it; a thread of its
 * own accepts connections and takes it apart in the end.
 */
#include "delivery/server/server.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/os/descriptors.h"
#include "base/os/futex.h"
#include "base/os/lock.h"
#include "base/os/thread.h"
#include "base/util.h"
#include "delivery/group/handover.h"
#include "delivery/group/member.h"
#include "delivery/group/totals.h"
#include "delivery/http/loop.h"
#include "delivery/server/dispatch.h"
#include "reading/vm/chunk_name.h"

/** A request that is deep in an export must not hold up the host. */
#define CLOSE_TIMEOUT_NS (400 * NS_PER_MS)

/** For a new server, while the thread of the old one is still finishing. */
#define SUCCESSION_TIMEOUT_NS (3 * NS_PER_SECOND)

/** In a group, a request may have come to a worker just as it exits. */
#define DRAIN_TIMEOUT_NS (5 * NS_PER_SECOND)

/** From the end of a scrape: new workers first have to read debug files. */
#define LAST_ANSWER_TIMEOUT_NS (30 * NS_PER_SECOND)

/** For a deadline that another thread may move. */
#define RECHECK_NS (100 * NS_PER_MS)

enum phase { IDLE, SERVING, CLOSING, LEFT_IN_PARENT, BROKEN };

static struct lock lock = LOCK_INITIALIZER(LOCK_SERVER);

static uint32_t last_serial;
/** Others change it under the lock; the thread only sets it as it ends. */
static _Atomic uint32_t phase;

/** Until when the thread means to go on with its clients, while closing. */
static _Atomic int64_t lingers_until;

/** Constant while the thread runs, which alone takes it apart. */
static struct server {
	struct server_info info;
	struct settings settings;
	struct listener listener;

	struct member member;
	/** Set with the phase CLOSING. */
	bool is_exiting;
} server;

static void
take_apart(enum phase next)
{
	listener_close(&server.listener);
	member_withdraw(&server.member);
	loop_close();
	member_leave(&server.member);
	settings_destroy(&server.settings);
	chunk_shows_source = false;
	phase = next;
	futex_wake(&phase);
}

/** Whether it has work that needs it as a member. A scrape can do without. */
static bool
is_needed(void)
{
	const struct connection *at = loop_connections();
	while (at != NULL && at->request.lasts_until != 0)
		at = at->next;
	return at != NULL || handover_is_unfinished(&server.member.group);
}

/** Puts the deadline off for the scrapes that go on. */
static int64_t
last_deadline(int64_t deadline)
{
	for (const struct connection *at = loop_connections(); at != NULL;
	     at = at->next) {
		if (at->request.lasts_until != 0 &&
		    server.member.group.may_linger)
			deadline =
				MAX(deadline, at->request.lasts_until +
						      LAST_ANSWER_TIMEOUT_NS);
	}
	return deadline;
}

/** In a fast shutdown, nginx kills a worker that takes over a second. */
static bool
is_host_impatient(void)
{
	const sig_atomic_t *flag = dlsym(RTLD_DEFAULT, "ngx_terminate");
	return flag != NULL && *flag != 0;
}

/** Leaves new clients to the other members, and finishes with its own. */
static void
drain(void)
{
	struct group *group = &server.member.group;
	int64_t deadline = deadline_in(DRAIN_TIMEOUT_NS);
	member_begin_leaving(&server.member);
	/* Whoever finds the port free must find this too. */
	if (server.is_exiting)
		handover_save_running(group);
	listener_close(&server.listener);
	group->may_linger = server.is_exiting && !is_host_impatient();
	loop_hurry();
	if (server.is_exiting)
		handover_begin(group, loop_wake);
	/* Its own clients still need it as a member, if it is the last. */
	loop_turn(0);
	for (;;) {
		int64_t until = MAX(deadline, handover_deadline(group));
		lingers_until = last_deadline(until);
		if (!is_needed() || loop_is_broken() ||
		    clock_ns(CLOCK_MONOTONIC) >= until)
			break;
		loop_turn(deadline_in(RECHECK_NS));
	}
	handover_end(group);
	if (server.is_exiting) {
		handover_save_running(group);
		handover_survey(group);
	}
	/* Its end may be minutes away, if it stays for a scrape. */
	totals_flush(group);
	member_withdraw(&server.member);
	loop_turn(0);
	while (loop_connections() != NULL && !loop_is_broken()) {
		/* A scrape that gives up must still be answered. */
		if (last_deadline(0) != 0)
			deadline = deadline_in(DRAIN_TIMEOUT_NS);
		lingers_until = last_deadline(deadline);
		if (clock_ns(CLOCK_MONOTONIC) >= lingers_until)
			break;
		loop_turn(lingers_until);
	}
}

static void *
serve(void *unused)
{
	/* Before the store grows: glibc briefly maps twice an arena's size. */
	void *volatile first_block = malloc(1);
	free(first_block);
	bool is_in_group = server.settings.group != NULL;
	while (phase != CLOSING && !loop_is_broken())
		loop_turn(is_in_group ? member_tend(&server.member)
				      : DEADLINE_NEVER);
	lock_take(&lock);
	enum phase next = phase == CLOSING ? IDLE : BROKEN;
	phase = CLOSING;
	lock_release(&lock);
	if (server.member.group.is_member && !loop_is_broken())
		drain();
	if (is_in_group)
		totals_flush(server.settings.group);
	take_apart(next);
	return unused;
}

static bool
greet_member(int fd)
{
	return member_admit(&server.member, fd);
}

static int
assemble(struct options options, struct error *error)
{
	server = (struct server){.listener.fd = -1, .member = MEMBER_NONE};
	struct settings *settings = &server.settings;
	struct member *member = &server.member;
	if (loop_open(&dispatch_service, error) != 0 ||
	    settings_parse(options, settings, error) != 0 ||
	    loop_add_endpoint(
		    ENDPOINT_PUBLIC,
		    (struct endpoint){settings, .fd = &server.listener.fd},
		    error) != 0)
		return -1;
	if (settings->group_path == NULL)
		return listener_open(&server.listener, settings, &server.info,
				     error);
	member_create(member, settings, &server.listener);
	return loop_add_endpoint(
		ENDPOINT_MEMBERS,
		(struct endpoint){&member->settings, &member->fd, greet_member},
		error);
}

bool
server_close(uint32_t serial)
{
	int64_t timeout_ns = CLOSE_TIMEOUT_NS;
	lock_take(&lock);
	bool is_match = phase == SERVING &&
			(serial == SERVER_AT_EXIT || serial == SERVER_ANY ||
			 serial == server.info.serial);
	if (is_match) {
		timeout_ns +=
			server.settings.group != NULL ? DRAIN_TIMEOUT_NS : 0;
		server.is_exiting = serial == SERVER_AT_EXIT;
		phase = CLOSING;
		loop_wake();
	}
	lock_release(&lock);
	futex_wait_while(&phase, CLOSING, deadline_in(timeout_ns));
	while (is_match && phase == CLOSING &&
	       clock_ns(CLOCK_MONOTONIC) - CLOSE_TIMEOUT_NS < lingers_until)
		futex_wait_while(&phase, CLOSING, deadline_in(RECHECK_NS));
	return is_match;
}

static void
server_at_exit(void)
{
	/* A signal handler may call exit() on the thread that has the lock. */
	if (!lock_try(&lock))
		return;
	lock_release(&lock);
	server_close(SERVER_AT_EXIT);
}

/** Abandons the server: its thread is gone and its descriptors closed. */
void
server_after_fork(void)
{
	lock_create(&lock, LOCK_SERVER);
	chunk_shows_source = false;
	if (phase != LEFT_IN_PARENT)
		phase = phase == SERVING ? LEFT_IN_PARENT : IDLE;
}

int
server_start(struct options options, struct server_info *info,
	     struct error *error)
{
	static atomic_flag is_prepared = ATOMIC_FLAG_INIT;
	if (!atomic_flag_test_and_set(&is_prepared))
		atexit(server_at_exit);
	int64_t deadline = deadline_in(SUCCESSION_TIMEOUT_NS);
	int public_fd = server.listener.fd;
	if (phase == SERVING && public_fd >= 0 &&
	    !descriptor_is_ours(public_fd))
		futex_wait_while(&phase, SERVING, deadline);
	futex_wait_while(&phase, CLOSING, deadline);
	lock_take(&lock);
	int status = -1;
	bool is_refused = false;
	if (phase == SERVING || phase == CLOSING) {
		error_set(error, EBUSY, "the server is running already, on %s",
			  server.info.url);
	} else if (assemble(options, error) != 0 ||
		   thread_start("ljprof-http", serve, NULL, error) != 0) {
		take_apart(IDLE);
	} else if (server.settings.group != NULL &&
		   member_await(&server.member, &server.info, error) != 0) {
		phase = CLOSING;
		loop_wake();
		is_refused = true;
	} else {
		server.info.serial = ++last_serial;
		*info = server.info;
		chunk_shows_source = server.settings.shows_source;
		phase = SERVING;
		status = 0;
	}
	lock_release(&lock);
	if (is_refused)
		futex_wait_while(&phase, CLOSING,
				 deadline_in(CLOSE_TIMEOUT_NS));
	return status;
}

int
server_current(struct server_info *info, struct error *error)
{
	lock_take(&lock);
	int status = 0;
	if (phase == SERVING)
		*info = server.info;
	else if (phase == LEFT_IN_PARENT)
		status = error_set(error, ECHILD,
				   "the server on %s stayed in the parent of a "
				   "fork; call serve() again in this process",
				   server.info.url);
	else if (phase == BROKEN)
		status = error_set(error, EBADF,
				   "the host has closed descriptors of the "
				   "server on %s; call serve() again",
				   server.info.url);
	else
		status = error_set(error, ENOENT, "no server is running");
	lock_release(&lock);
	return status;
}
