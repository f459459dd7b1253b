/* Joins and leaves a group. Any thread. */
#include "group/member.h"

#include <unistd.h>

#include "base/clock.h"
#include "control/profiler.h"
#include "group/client.h"
#include "group/handover.h"
#include "group/handshake.h"
#include "group/running.h"
#include "os/descriptors.h"

/*
 * The caller is the application, so a member that is stuck is soon passed over.
 */
#define MEMBER_TIMEOUT_NS (200 * NS_PER_MS)
#define JOIN_TIMEOUT_NS (5 * NS_PER_SECOND)

struct search {
	const struct settings *settings;
	struct listener *listener;
	struct server_info *info;
	/** What the group is sampling, from the first member that tells. */
	json_t *running;
	bool has_met_silence;
};

static void
ask_member(struct search *search, pid_t pid)
{
	struct group_client client = {.path = GROUP_RUNNING_PATH,
				      .only = pid,
				      .wants_listener = true,
				      .handshake_ns = MEMBER_TIMEOUT_NS,
				      .timeout_ns = 5 * MEMBER_TIMEOUT_NS};
	struct error ignored;
	if (group_client_send(&client, search->settings->group, &ignored) ==
		    0 &&
	    client.count > 0) {
		struct pollfd ready = {client.fd, .events = POLLIN};
		for (int64_t due; (due = group_client_receive(&client)) != 0;)
			descriptors_poll(&ready, 1, due);
		struct member_answer *answer = client.answers;
		search->has_met_silence |= !answer->has_handshake;
		if (search->running == NULL)
			search->running = member_json(answer);
		if (listener_adopt(search->listener, answer->listener,
				   search->settings, search->info))
			answer->listener = -1;
	}
	group_client_destroy(&client);
}

static int
find_port(struct search *search, int64_t deadline, struct error *error)
{
	for (;;) {
		pid_t pids[GROUP_MEMBERS_MAX];
		int count = group_members(search->settings->group, pids, error);
		search->has_met_silence = false;
		for (int i = 0; i < count && search->listener->fd < 0; i++) {
			if (pids[i] != getpid())
				ask_member(search, pids[i]);
		}
		if (count < 0 || search->listener->fd >= 0)
			return count < 0 ? -1 : 0;
		/* A silent member may have the port. */
		if (search->has_met_silence &&
		    clock_ns(CLOCK_MONOTONIC) < deadline)
			continue;
		int status = listener_open(search->listener, search->settings,
					   search->info, error);
		listener_share(search->listener);
		return status;
	}
}

int
member_join(struct member *member, struct settings *settings,
	    struct listener *listener, struct server_info *info,
	    struct error *error)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + JOIN_TIMEOUT_NS;
	struct group *group = &member->group;
	settings->group = group;
	if (group_open(group, settings->group_path, error) != 0 ||
	    group_lock(group, deadline, error) != 0)
		return -1;
	struct search search = {
		.settings = settings, .listener = listener, .info = info};
	if (find_port(&search, deadline, error) == 0) {
		profiler_share_ids(group->latest_id);
		member->fd = group_listen(group, error);
	}
	group_unlock(group);
	if (search.running == NULL)
		search.running = handover_load_running(group);
	if (member->fd >= 0)
		group_running_adopt(search.running);
	json_decref(search.running);
	return member->fd >= 0 ? 0 : -1;
}

bool
member_admit(int fd, const struct listener *listener)
{
	int shared = descriptor_is_ours(listener->fd) ? listener->fd : -1;
	return group_trusts(fd) && handshake_send(fd, shared);
}

void
member_withdraw(const struct member *member)
{
	if (member->fd >= 0)
		group_withdraw(&member->group);
}

void
member_leave(struct member *member)
{
	descriptor_close(member->fd);

	if (member->group.latest_id != NULL)
		profiler_share_ids(NULL);
	group_close(&member->group);
	*member = MEMBER_NONE;
}
