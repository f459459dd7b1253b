/* Lists descendants and threads through /proc. */
#include "command/process_tree.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/file.h"
#include "base/os/proc.h"
#include "base/util.h"
#include "command/remote_files.h"
#include "command/remote_vm.h"

#define SEARCH_GAP_MIN_NS (100 * NS_PER_MS)
#define TRACER_PATIENCE_NS (300 * NS_PER_MS)

/** A process cannot be read for a moment in exec(), and while it exits. */
enum { ROOT_FAILURES_MAX = 10 };

struct process_tree process_tree = {
	.lock = LOCK_INITIALIZER(LOCK_PROCESS_TREE)};

struct listing {
	struct process_node *node;
	struct buffer text;
};

static void
thread_delete(struct remote_thread *thread)
{
	thread_status_close(&thread->status);
	free(thread);
}

static void
drop_unlisted_threads(struct process_node *node)
{
	for (struct remote_thread **at = &node->threads, *thread;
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
node_delete(struct process_node *node)
{
	drop_unlisted_threads(node);
	process_close(&node->process);
	free(node);
}

/** A child comes after its parent, so one pass finds all descendants. */
static int
list_process(pid_t pid, struct error *error)
{
	struct process_node **at = &process_tree.processes;
	for (; *at != NULL; at = &(*at)->next) {
		if ((*at)->process.memory.pid == pid &&
		    process_is_same(&(*at)->process)) {
			(*at)->is_listed = true;
			return 0;
		}
	}
	struct process_node *node = calloc(1, sizeof(*node));
	if (node == NULL)
		return error_out_of_memory(error);
	if (process_open(&node->process, pid, error) != 0) {
		node_delete(node);
		return -1;
	}
	node->is_listed = true;
	*at = node;
	return 0;
}

static void
list_children(struct listing *listing, pid_t thread)
{
	char name[PROC_PATH_MAX / 2];
	struct error ignored;
	snprintf(name, sizeof(name), "task/%d/children", thread);
	proc_read(listing->node->process.memory.pid, name, &listing->text,
		  &ignored);
	char *at = (char *)buffer_text(&listing->text);
	for (long child; (child = strtol(at, &at, 10)) > 0;) {
		if (child != getpid())
			list_process((pid_t)child, &ignored);
	}
}

static struct remote_thread *
find_thread(const struct listing *listing, pid_t id)
{
	struct remote_thread **at = &listing->node->threads;
	while (*at != NULL && (*at)->id != id)
		at = &(*at)->next;
	if (*at != NULL || (*at = calloc(1, sizeof(**at))) == NULL)
		return *at;
	struct error ignored;
	(*at)->id = id;
	thread_status_open(&(*at)->status, listing->node->process.memory.pid,
			   id, &ignored);
	if (process_tree.is_followed)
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
	thread->is_listed = true;
	thread_read_line(listing->node->process.memory.pid, id, "comm",
			 thread->name, sizeof(thread->name));
	if (process_tree.has_children)
		list_children(listing, id);
}

static void
search_for_vm(struct process_node *node)
{
	if (node->has_vm || clock_ns(CLOCK_MONOTONIC) < node->search_at_ns)
		return;
	node->has_vm = remote_vm_find(&node->process);
	if (node->has_vm)
		remote_files_limit_to(node->process.memory.pid);
	node->search_gap_ns = MAX(2 * node->search_gap_ns, SEARCH_GAP_MIN_NS);
	node->search_at_ns = deadline_in(node->search_gap_ns);
}

void
process_tree_refresh(void)
{
	struct listing listing = {0};
	struct error ignored;
	/* A daemon's children go on after the process that started them. */
	for (struct process_node *node = process_tree.processes; node != NULL;
	     node = node->next)
		node->is_listed = process_is_same(&node->process);
	/* Once it has ended, its pid may be another's. */
	if (process_tree.root_error.code != ENOENT)
		process_tree.root_failures =
			list_process(process_tree.root,
				     &process_tree.root_error) != 0
				? process_tree.root_failures + 1
				: 0;
	for (struct process_node **at = &process_tree.processes, *node;
	     (node = *at) != NULL;) {
		if (!node->is_listed) {
			*at = node->next;
			node_delete(node);
			continue;
		}
		char path[PROC_PATH_MAX];
		listing.node = node;
		directory_visit(
			proc_path(node->process.memory.pid, "task", path),
			list_thread, &listing, &ignored);
		drop_unlisted_threads(node);
		search_for_vm(node);
		at = &node->next;
	}
	buffer_destroy(&listing.text);
}

int
process_tree_check(struct error *error)
{
	if (process_tree.processes != NULL)
		return 0;
	if (process_tree.root_error.code == ENOENT)
		return error_set(error, ECHILD, "process %d has ended",
				 process_tree.root);
	if (process_tree.root_failures <= ROOT_FAILURES_MAX)
		return 0;
	*error = process_tree.root_error;
	return -1;
}

static int
check_tracer(pid_t pid, struct error *error)
{
	int64_t deadline = deadline_in(TRACER_PATIENCE_NS);
	struct process_status status = process_status(pid);
	/* Another ljprof traces it only for moments. */
	while (status.tracer > 0 && clock_ns(CLOCK_MONOTONIC) < deadline &&
	       poll(NULL, 0, 1) == 0)
		status = process_status(pid);
	if (status.leader > 0 && status.leader != pid)
		return error_set(
			error, EINVAL,
			"%d is a thread; give its process, %ld, and --threads",
			pid, status.leader);
	return status.tracer > 0 ? process_explain(pid, EPERM, error) : 0;
}

int
process_tree_open(struct error *error)
{
	if (check_tracer(process_tree.root, error) != 0 ||
	    list_process(process_tree.root, error) != 0)
		return -1;
	process_tree_refresh();
	for (const struct process_node *node = process_tree.processes;
	     node != NULL; node = node->next) {
		if (node->has_vm)
			return 0;
	}
	return error_set(error, ENOTSUP,
			 process_tree.has_children
				 ? "neither process %d nor any of its "
				   "descendants has a LuaJIT VM"
				 : "process %d has no LuaJIT VM; if its "
				   "children have, add --children",
			 process_tree.root);
}
