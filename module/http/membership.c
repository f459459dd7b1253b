/* Joins and leaves a group. Any thread. */
#include "http/membership.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "control/profiler.h"
#include "group/greeting.h"
#include "group/inquiry.h"
#include "http/shared_starts.h"

/*
 * The caller is the application, so a member that is stuck is soon passed over.
 */
#define MEMBER_PATIENCE_NS (200 * NS_PER_MS)
#define JOIN_PATIENCE_NS (5 * NS_PER_SECOND)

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
	struct inquiry inquiry = {.path = SHARED_STARTS_PATH,
				  .only = pid,
				  .wants_listener = true,
				  .greeting_ns = MEMBER_PATIENCE_NS,
				  .patience_ns = 5 * MEMBER_PATIENCE_NS,
				  .client_fd = -1,
				  .closing_fd = -1};
	struct error ignored;
	if (inquiry_run(&inquiry, search->settings->group, &ignored) == 0) {
		struct member_answer *answer = inquiry.answers;
		search->has_met_silence |= !answer->has_greeted;
		if (search->running == NULL)
			search->running = member_json(answer);
		if (listener_adopt(search->listener, answer->listener,
				   search->settings, search->info))
			answer->listener = -1;
	}
	inquiry_destroy(&inquiry);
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
membership_begin(struct membership *membership, struct settings *settings,
		 struct listener *listener, struct server_info *info,
		 struct error *error)
{
	int64_t deadline = clock_ns(CLOCK_MONOTONIC) + JOIN_PATIENCE_NS;
	struct group *group = &membership->group;
	settings->group = group;
	membership->settings =
		(struct settings){.address.any.sa_family = AF_UNIX,
				  .is_for_members = true,
				  .closing_fd = settings->closing_fd};
	if (group_open(group, settings->group_path, error) != 0 ||
	    daemon_start(&membership->daemon, &membership->settings, error) !=
		    0 ||
	    group_lock(group, deadline, error) != 0)
		return -1;
	struct search search = {
		.settings = settings, .listener = listener, .info = info};
	if (find_port(&search, deadline, error) == 0) {
		profiler_share_ids(group->latest_id);
		membership->fd = group_listen(group, error);
	}
	group_unlock(group);
	if (membership->fd >= 0)
		shared_starts_adopt(search.running);
	json_decref(search.running);
	return membership->fd >= 0 ? 0 : -1;
}

bool
membership_admit(int fd, const struct listener *listener)
{
	return group_trusts(fd) && greeting_send(fd, listener->fd);
}

void
membership_withdraw(const struct membership *membership)
{
	if (membership->fd >= 0)
		group_withdraw(&membership->group);
}

void
membership_end(struct membership *membership)
{
	membership_withdraw(membership);
	descriptor_close(membership->fd);
	daemon_stop(&membership->daemon);
	if (membership->group.latest_id != NULL)
		profiler_share_ids(NULL);
	group_close(&membership->group);
	*membership = MEMBERSHIP_NONE;
}
