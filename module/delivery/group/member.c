/* Joins a group, stays in it, and leaves. See member.h for where it runs. */
#include "delivery/group/member.h"

#include <errno.h>

#include "base/clock.h"
#include "base/os/descriptors.h"
#include "base/os/futex.h"
#include "base/util.h"
#include "delivery/group/handover.h"
#include "delivery/group/handshake.h"
#include "delivery/group/running.h"
#include "delivery/group/times.h"

/** Less than a member has to answer, so a request sees it heal. */
#define CHECK_PERIOD_NS NS_PER_SECOND
#define FIRST_ROUND_NS (10 * NS_PER_MS)
#define AWAIT_STEP_NS (50 * NS_PER_MS)

enum {
	/** Most often any member will do, so the first round asks few. */
	FIRST_ASKED_MAX = 2,
	/** The application waits for so many rounds, 150 ms in all. */
	ROUNDS_AWAITED = 4,
	/** From this round on, all who can have made their files again. */
	ROUND_HEALED = 7,
	/** Steps are counted, so a freeze of this process uses up only one. */
	AWAIT_STEPS = 20,
	AWAIT_STEPS_FOR_ANY_PORT = 200,
};

void
member_create(struct member *member, struct settings *settings,
	      struct listener *listener)
{
	member->settings = (struct settings){.address.any.sa_family = AF_UNIX,
					     .is_for_members = true,
					     .describe_member = times_describe};
	member->public_settings = settings;
	member->listener = listener;
	settings->group = &member->group;
}

/** With a NULL `error`, it has gone well. Only the first call counts. */
static void
tell_outcome(struct member *member, const struct server_info *info,
	     const struct error *error)
{
	if (member->outcome.is_known)
		return;
	if (error != NULL)
		member->outcome.error = *error;
	else
		member->outcome.info = *info;
	member->outcome.is_known = true;
	futex_wake(&member->outcome.is_known);
}

/** The port has the same place in both families. */
static bool
is_any_port(const union address *address)
{
	return address->any.sa_family != AF_UNIX && address->v4.sin_port == 0;
}

int
member_await(struct member *member, struct server_info *info,
	     struct error *error)
{
	const struct settings *settings = member->public_settings;
	bool has_url = !is_any_port(&settings->address);
	for (int i = has_url ? AWAIT_STEPS : AWAIT_STEPS_FOR_ANY_PORT;
	     i > 0 && !member->outcome.is_known; i--)
		futex_wait_while(&member->outcome.is_known, false,
				 deadline_in(AWAIT_STEP_NS));
	if (!member->outcome.is_known) {
		listener_describe(&settings->address, settings, info);
		return has_url ? 0
			       : error_set(
					 error, ETIMEDOUT,
					 "option 'group': %s does not answer, "
					 "so the group's port is not known",
					 settings->group_path);
	}
	*info = member->outcome.info;
	*error = member->outcome.error;
	return error->code != 0 ? -1 : 0;
}

/** A relative path may have another meaning by now. */
static const char *
public_path(const struct member *member)
{
	const union address *address = &member->public_settings->address;
	return address->any.sa_family == AF_UNIX &&
			       address->local.sun_path[0] == '/'
		       ? address->local.sun_path
		       : NULL;
}

/** Nobody can connect to a Unix socket that has lost its file. */
static bool
has_port(const struct member *member)
{
	const char *path = public_path(member);
	return member->listener->fd >= 0 &&
	       (path == NULL || file_is_at(path, &member->public_file));
}

static int
enter(struct member *member)
{
	struct group *group = &member->group;
	if (group_listen(group, &member->fd, &group->failure) == 0)
		return 0;
	tell_outcome(member, NULL, &group->failure);
	return -1;
}

static void
restore_files(struct member *member)
{
	struct group *group = &member->group;
	group->failure.code = 0;
	bool is_first = group->page == NULL;
	if (group_open(group, member->public_settings->group_path,
		       &group->failure) != 0)
		tell_outcome(member, NULL, &group->failure);
	else if (group->is_member)
		enter(member);
	else if (is_first)
		handover_survey(group);
}

static void
keep_port(struct member *member, const struct server_info *info)
{
	listener_share(member->listener);
	if (public_path(member) != NULL)
		lstat(public_path(member), &member->public_file);
	if (is_any_port(&member->public_settings->address))
		member->group.page->port = info->port;
	member->search = (struct port_search){0};
	tell_outcome(member, info, NULL);
}

/**
 * The kernel lets only one process listen on a port, and for port 0 the page
 * says whose choice holds. Only a Unix socket takes the lock, since a stale
 * file may have to be removed first. EAGAIN if another member is at it.
 */
static int
open_port(struct member *member, bool has_met_silence, struct server_info *info,
	  struct error *error)
{
	struct group *group = &member->group;
	struct settings settings = *member->public_settings;
	bool is_local = settings.address.any.sa_family == AF_UNIX;
	if (is_any_port(&settings.address))
		settings.address.v4.sin_port = htons(group->page->port);
	bool picks = is_any_port(&settings.address);
	listener_describe(&settings.address, &settings, info);
	/* A silent member may have yet to put its port on a new page. */
	if (picks && has_met_silence && member->search.round < ROUND_HEALED)
		return error_set(error, EINPROGRESS, "the port is not known");
	if (is_local && !group_try_lock(group))
		return error_set(error, EAGAIN, "the lock is held");
	int status = listener_open(member->listener, &settings, info, error);
	if (is_local)
		group_unlock(group);
	if (status == 0 && picks &&
	    !atomic_compare_exchange_strong(&group->page->port, &(uint32_t){0},
					    info->port))
		status = error_set(error, EINPROGRESS, "another port has won");
	if (status != 0)
		listener_close(member->listener);
	return status;
}

static void
adopt_running(const struct group *group, json_t *running)
{
	if (running != NULL)
		group_running_adopt(running, times_now_ns(group->page));
	json_decref(running);
}

/** After a round in which nobody has passed the port on. */
static void
try_port(struct member *member, bool has_met_silence)
{
	struct port_search *search = &member->search;
	struct group *group = &member->group;
	struct server_info info = {0};
	struct error error;
	uint32_t picked = group->page->port;
	if (open_port(member, has_met_silence, &info, &error) == 0) {
		if (!member->outcome.is_known)
			adopt_running(group, handover_load_running(group));
		keep_port(member, &info);
		return;
	}
	/* One that is joining may have been sent the socket. */
	bool may_be_ours =
		error.code == EAGAIN ||
		(error.code == EADDRINUSE &&
		 (has_met_silence ||
		  roster_next(&group->roster, ROSTER_JOINING, 0) != 0));
	bool is_taken = error.code == EADDRINUSE && !may_be_ours;
	search->refusal_count = is_taken ? search->refusal_count + 1 : 0;
	if (may_be_ours && search->round >= ROUNDS_AWAITED) {
		if (!member->outcome.is_known)
			adopt_running(group, handover_load_running(group));
		tell_outcome(member, &info, NULL);
	}
	if (may_be_ours || error.code == EINPROGRESS ||
	    (is_taken && search->refusal_count < ROUNDS_AWAITED))
		return;
	if (picked != 0 && is_any_port(&member->public_settings->address))
		atomic_compare_exchange_strong(&group->page->port, &picked, 0);
	else
		tell_outcome(member, NULL, &error);
}

static void
stop_asking(struct port_search *search)
{
	if (search->is_asking)
		group_client_destroy(&search->client);
	search->is_asking = false;
}

/** The socket counts only together with what its sender is sampling. */
static bool
take_answers(struct member *member, struct server_info *info)
{
	struct group_client *client = &member->search.client;
	for (int i = 0; i < client->count; i++) {
		struct member_answer *answer = &client->answers[i];
		if (answer->status == 0 || answer->is_taken)
			continue;
		answer->is_taken = true;
		adopt_running(&member->group, member_json(answer));
		if (listener_adopt(member->listener, answer->listener,
				   member->public_settings, info)) {
			answer->listener = -1;
			return true;
		}
	}
	return false;
}

static void
begin_round(struct member *member, int64_t now)
{
	struct port_search *search = &member->search;
	int64_t length_ns = FIRST_ROUND_NS << MIN(search->round, ROUND_HEALED);
	search->client = (struct group_client){
		GROUP_RUNNING_PATH,
		.others_max = search->round == 0 ? FIRST_ASKED_MAX
						 : GROUP_MEMBERS_MAX,
		.handshake_ns = length_ns, .timeout_ns = 2 * length_ns};
	search->round = MIN(search->round + 1, ROUND_HEALED + 1);
	search->began_at = now;
	search->next_round_at = now + length_ns;
	search->is_asking = true;
	struct error error;
	if (group_client_send(&search->client, &member->group, &error) == 0)
		return;
	stop_asking(search);
	tell_outcome(member, NULL, &error);
}

/** Returns when to go on. */
static int64_t
search_port(struct member *member, int64_t now)
{
	struct port_search *search = &member->search;
	if (!search->is_asking && now >= search->next_round_at)
		begin_round(member, now);
	if (!search->is_asking)
		return search->next_round_at;
	int64_t due = group_client_receive(&search->client);
	struct server_info info = {0};
	bool is_adopted = take_answers(member, &info), has_met_silence = false;
	if (!is_adopted && due != 0)
		return MIN(due, now + MAX((now - search->began_at) / 2,
					  NS_PER_MS / 4));
	for (int i = 0; i < search->client.count; i++)
		has_met_silence |= search->client.answers[i].status == 0;
	stop_asking(search);
	/* Whoever finds the port taken must also find its holder. */
	if (enter(member) != 0)
		listener_close(member->listener);
	else if (is_adopted)
		keep_port(member, &info);
	else
		try_port(member, has_met_silence);
	return member->listener->fd < 0 ? search->next_round_at
					: DEADLINE_NEVER;
}

int64_t
member_tend(struct member *member)
{
	int64_t now = clock_ns(CLOCK_MONOTONIC);
	if (now >= member->check_at) {
		member->check_at = now + CHECK_PERIOD_NS;
		restore_files(member);
		if (!has_port(member))
			listener_close(member->listener);
	}
	if (member->listener->fd >= 0 || member->group.page == NULL)
		return member->check_at;
	int64_t due = search_port(member, now);
	return MIN(due, member->check_at);
}

bool
member_admit(struct member *member, int fd)
{
	int shared = member->listener->fd;
	return group_trusts(fd) &&
	       handshake_send(fd, has_port(member) && descriptor_is_ours(shared)
					  ? shared
					  : -1);
}

void
member_begin_leaving(struct member *member)
{
	stop_asking(&member->search);
	restore_files(member);
	/* Its own files would hide that those of others have been removed. */
	handover_survey(&member->group);
}

void
member_withdraw(struct member *member)
{
	stop_asking(&member->search);
	group_withdraw(&member->group);
}

void
member_leave(struct member *member)
{
	descriptor_close(member->fd);
	group_close(&member->group);
	*member = MEMBER_NONE;
}
