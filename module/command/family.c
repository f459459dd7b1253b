/* Lists descendants and threads through /proc. */
#include "command/family.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/file.h"
#include "base/os/proc.h"
#include "base/os/subject_files.h"
#include "base/util.h"
#include "command/adoption.h"

#define SEARCH_GAP_MIN_NS (100 * NS_PER_MS)
#define TRACER_PATIENCE_NS (300 * NS_PER_MS)

/** A process cannot be read for a moment in exec(), and while it exits. */
enum { ROOT_FAILURES_MAX = 10 };

struct listing {
	struct family *family;
	struct member_process *member;
	struct buffer text;
};

static void
thread_delete(struct remote_thread *thread)
{
	thread_status_close(&thread->status);
	free(thread);
}

static void
drop_unlisted_threads(struct member_process *member)
{
	for (struct remote_thread **at = &member->threads, *thread;
	     (thread = *at) != NULL;) {
		if (thread->is_listed) {
			thread->is_listed = false;
			at = &thread->next;
		} else {
			*at = thread->next;
			thread_delete(thread);
		}
	}
}

static void
member_delete(struct member_process *member)
{
	drop_unlisted_threads(member);
	process_close(&member->process);
	free(member);
}

/** A child comes after its parent, so one pass finds all descendants. */
static int
list_process(struct family *family, pid_t pid, struct error *error)
{
	struct member_process **at = &family->members;
	for (; *at != NULL; at = &(*at)->next) {
		if ((*at)->process.memory.pid == pid &&
		    process_is_same(&(*at)->process)) {
			(*at)->is_listed = true;
			return 0;
		}
	}
	struct member_process *member = calloc(1, sizeof(*member));
	if (member == NULL)
		return error_out_of_memory(error);
	if (process_open(&member->process, pid, error) != 0) {
		member_delete(member);
		return -1;
	}
	member->is_listed = true;
	*at = member;
	return 0;
}

static void
list_children(struct listing *listing, pid_t thread)
{
	char name[PROC_PATH_MAX / 2];
	struct error ignored;
	snprintf(name, sizeof(name), "task/%d/children", thread);
	proc_read(listing->member->process.memory.pid, name, &listing->text,
		  &ignored);
	char *at = (char *)buffer_text(&listing->text);
	for (long child; (child = strtol(at, &at, 10)) > 0;) {
		if (child != getpid())
			list_process(listing->family, (pid_t)child, &ignored);
	}
}

static struct remote_thread *
find_thread(const struct listing *listing, pid_t id)
{
	struct remote_thread **at = &listing->member->threads;
	while (*at != NULL && (*at)->id != id)
		at = &(*at)->next;
	if (*at != NULL || (*at = calloc(1, sizeof(**at))) == NULL)
		return *at;
	struct error ignored;
	(*at)->id = id;
	thread_status_open(&(*at)->status, listing->member->process.memory.pid,
			   id, &ignored);
	if (listing->family->is_followed)
		(*at)->seen_ns = clock_ns(CLOCK_MONOTONIC);
	return *at;
}

static void
list_thread(const char *entry, void *argument)
{
	struct listing *listing = argument;
	pid_t id = (pid_t)strtol(entry, NULL, 10);
	struct remote_thread *thread = id > 0 ? find_thread(listing, id) : NULL;
	if (thread == NULL)
		return;
	char name[PROC_PATH_MAX / 2];
	struct error ignored;
	thread->is_listed = true;
	snprintf(name, sizeof(name), "task/%d/comm", id);
	proc_read(listing->member->process.memory.pid, name, &listing->text,
		  &ignored);
	const char *text = buffer_text(&listing->text);
	snprintf(thread->name, sizeof(thread->name), "%.*s",
		 (int)strcspn(text, "\n"), text);
	if (listing->family->has_children)
		list_children(listing, id);
}

static void
search_for_vm(struct member_process *member)
{
	if (member->has_vm || clock_ns(CLOCK_MONOTONIC) < member->search_at_ns)
		return;
	member->has_vm = adoption_find_vm(&member->process);
	if (member->has_vm)
		subject_files_limit_to(member->process.memory.pid);
	member->search_gap_ns =
		MAX(2 * member->search_gap_ns, SEARCH_GAP_MIN_NS);
	member->search_at_ns = deadline_in(member->search_gap_ns);
}

void
family_refresh(struct family *family)
{
	struct listing listing = {.family = family};
	struct error ignored;
	/* A daemon's children go on after the process that started them. */
	for (struct member_process *member = family->members; member != NULL;
	     member = member->next)
		member->is_listed = process_is_same(&member->process);
	/* Once it has ended, its pid may be another's. */
	if (family->root_error.code != ENOENT)
		family->root_failures = list_process(family, family->root,
						     &family->root_error) != 0
						? family->root_failures + 1
						: 0;
	for (struct member_process **at = &family->members, *member;
	     (member = *at) != NULL;) {
		if (!member->is_listed) {
			*at = member->next;
			member_delete(member);
			continue;
		}
		char path[PROC_PATH_MAX];
		listing.member = member;
		directory_visit(
			proc_path(member->process.memory.pid, "task", path),
			list_thread, &listing, &ignored);
		drop_unlisted_threads(member);
		search_for_vm(member);
		at = &member->next;
	}
	buffer_destroy(&listing.text);
}

int
family_check(const struct family *family, struct error *error)
{
	if (family->members != NULL)
		return 0;
	if (family->root_error.code == ENOENT)
		return error_set(error, ECHILD, "process %d has ended",
				 family->root);
	if (family->root_failures <= ROOT_FAILURES_MAX)
		return 0;
	*error = family->root_error;
	return -1;
}

static int
check_tracer(pid_t pid, struct error *error)
{
	struct buffer status = {0};
	int64_t deadline = deadline_in(TRACER_PATIENCE_NS);
	long tracer;
	/* Another ljprof traces it only for moments. */
	do {
		proc_read(pid, "status", &status, error);
		tracer = proc_status_number(buffer_text(&status), "TracerPid",
					    0);
	} while (tracer > 0 && clock_ns(CLOCK_MONOTONIC) < deadline &&
		 poll(NULL, 0, 1) == 0);
	long leader = proc_status_number(buffer_text(&status), "Tgid", 0);
	buffer_destroy(&status);
	if (leader > 0 && leader != pid)
		return error_set(
			error, EINVAL,
			"%d is a thread; give its process, %ld, and --threads",
			pid, leader);
	return tracer > 0 ? process_explain(pid, EPERM, error) : 0;
}

int
family_open(struct family *family, struct error *error)
{
	if (check_tracer(family->root, error) != 0 ||
	    list_process(family, family->root, error) != 0)
		return -1;
	family_refresh(family);
	for (const struct member_process *member = family->members;
	     member != NULL; member = member->next) {
		if (member->has_vm)
			return 0;
	}
	return error_set(error, ENOTSUP,
			 family->has_children
				 ? "neither process %d nor any of its "
				   "descendants has a LuaJIT VM"
				 : "process %d has no LuaJIT VM; if its "
				   "children have, add --children",
			 family->root);
}
