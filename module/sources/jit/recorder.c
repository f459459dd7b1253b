/* Starts, feeds and copies the recording. Any thread, but for the listener. */
#include "sources/jit/recorder.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "base/os/futex.h"
#include "base/os/lock.h"
#include "reading/probe/probe.h"
#include "reading/vm/trace_array.h"
#include "session/sampler/vm_call.h"

/** A busy VM answers much sooner, and an idle one has nothing to miss. */
#define LISTEN_TIMEOUT_NS (100 * NS_PER_MS)
/** The module that shares the VM's one handler; also a key of the registry. */
#define TRACE_EVENTS "ljprof.trace_events"

static struct {
	struct lock lock;
	/** NULL unless events are recorded, for the user or for borrowers. */
	struct findings *live;
	/** What the user's latest recording came to; NULL while it runs. */
	struct findings *ended;
	/** Changes whenever one of those does. */
	uint64_t generation;
	struct target target;
	_Atomic bool is_recording, is_users;
	int borrower_count;
	_Atomic uint32_t is_listening;
	/** Outside the lock, so that a skipped event costs next to nothing. */
	_Atomic uint32_t skip_count;
	bool was_on[2];
	/** Over all recordings, with the aborts that are skipped. */
	_Atomic uint64_t aborts, flushes[FLUSH_CAUSE_COUNT];
} recorder = {.lock = LOCK_INITIALIZER(LOCK_JIT_SITES)};

static int
on_trace_event(lua_State *L)
{
	if (recorder.is_recording && event_is_abort(L))
		recorder.aborts++;
	if (event_is_skipped(L, &recorder.skip_count))
		return 0;
	lock_take(&recorder.lock);
	/* An event's objects are alive, so plain loads are safe. */
	const struct vm *vm = &recorder.target.vm;
	if (recorder.is_recording && vm_has_coroutine(vm, (uintptr_t)L)) {
		struct recording *recording = &recorder.live->recording;
		enum flush_cause cause = recording->flush_cause;
		uint64_t flushes = recording->flushes[cause];
		recording_take_event(recording, vm, L);
		if (recording->flushes[cause] != flushes)
			recorder.flushes[cause]++;
		if (recording->skip_count > 0)
			recorder.skip_count = recording->skip_count;
		recording->skip_count = 0;
	}
	lock_release(&recorder.lock);
	return 0;
}

/** Starts or ends listening, as is wanted by the time that the VM gets here. */
static void
adjust_listener(lua_State *L, void *unused)
{
	(void)unused;
	bool is_wanted = recorder.is_recording;
	lua_getfield(L, LUA_REGISTRYINDEX, TRACE_EVENTS);
	if (lua_isnil(L, -1)) {
		lua_getglobal(L, "require");
		lua_pushliteral(L, TRACE_EVENTS);
		lua_call(L, 1, 1);
	}
	lua_getfield(L, -1, "listen");
	lua_pushliteral(L, "jit");
	if (is_wanted)
		lua_pushcfunction(L, on_trace_event);
	lua_call(L, 1 + is_wanted, 0);
	futex_set(&recorder.is_listening, is_wanted);
}

static struct deferred_call adjustment = {.run = adjust_listener};

static int
not_running(struct error *error)
{
	return error_set(error, ESRCH,
			 "jit is not running; start it with ljprof.jit.start() "
			 "or /profile/jit/start");
}

/** Joins the recording, or begins one. */
static int
join(const struct target *target, bool is_user, struct error *error)
{
	const struct vm_layout *layout = vm_probed_layout(error);
	if (layout == NULL || target_check(target, error) != 0)
		return -1;
	compiler_probe(layout);
	struct findings *fresh = memory_new(1, sizeof(*fresh)), *old = NULL;
	if (fresh == NULL)
		return error_out_of_memory(error);
	fresh->started_ns = clock_ns(CLOCK_REALTIME);
	fresh->vm = target->vm;
	fresh->recording.batch_began_ns = clock_ns(CLOCK_MONOTONIC);
	fresh->is_running = true;
	bool is_on = compiler_settings(&target->vm).is_on;
	fresh->recording.flush_cause = FLUSH_BY_CALL;
	lock_take(&recorder.lock);
	bool is_twice = is_user && recorder.is_users;
	if (!recorder.is_recording) {
		recorder.live = fresh;
		fresh = NULL;
		recorder.target = *target;
		recorder.target.vm.mode = PEEK_BY_LOAD;
		recorder.was_on[0] = recorder.was_on[1] = is_on;
		recorder.skip_count = 0;
		recorder.is_recording = true;
	}
	if (is_user) {
		old = recorder.ended;
		recorder.ended = NULL;
		recorder.is_users = true;
	}
	recorder.borrower_count += !is_user;
	recorder.generation++;
	lock_release(&recorder.lock);
	memory_free(old);
	memory_free(fresh);
	if (is_twice)
		return error_set(error, EALREADY, "jit is running already");
	vm_call_eventually(target, &adjustment);
	return 0;
}

/** Lets go of the lock, and ends the recording unless it is still wanted. */
static void
leave(bool is_wanted)
{
	struct findings *unwanted = is_wanted ? NULL : recorder.live;
	struct target target = recorder.target;
	bool ends = recorder.is_recording && !is_wanted;
	if (ends) {
		recorder.is_recording = false;
		recorder.live = NULL;
	}
	recorder.generation++;
	lock_release(&recorder.lock);
	memory_free(unwanted);
	if (ends && vm_call_is_attached(target.state))
		vm_call_eventually(&target, &adjustment);
}

int
jit_recorder_start(const struct target *target, struct error *error)
{
	if (join(target, true, error) != 0)
		return -1;
	if (!target_is_this_thread(target)) {
		futex_wait_while(&recorder.is_listening, false,
				 deadline_in(LISTEN_TIMEOUT_NS));
	} else if (!recorder.is_listening) {
		jit_recorder_stop(NULL, error);
		return error_set(error, ENOTSUP,
				 "jit.attach() has failed in this VM");
	}
	return 0;
}

int
jit_recorder_stop(struct findings *last, struct error *error)
{
	lock_take(&recorder.lock);
	if (!recorder.is_users) {
		lock_release(&recorder.lock);
		memory_free(last);
		return not_running(error);
	}
	/* Without a copy, the borrowers go short. */
	bool is_wanted = recorder.borrower_count > 0 && last != NULL;
	recorder.is_users = false;
	recorder.ended = last != NULL ? last : recorder.live;
	recorder.live = last != NULL ? recorder.live : NULL;
	recorder.ended->is_running = false;
	recorder.ended->ended_ns = clock_ns(CLOCK_REALTIME);
	leave(is_wanted);
	return 0;
}

int
jit_recorder_borrow(const struct target *target, struct error *error)
{
	return join(target, false, error);
}

void
jit_recorder_return(void)
{
	lock_take(&recorder.lock);
	leave(--recorder.borrower_count > 0 || recorder.is_users);
}

void
jit_recorder_recall(void)
{
	lock_take(&recorder.lock);
	leave(recorder.is_users);
}

bool
jit_recorder_is_running(void)
{
	return recorder.is_users;
}

bool
jit_recorder_is_waiting(void)
{
	return recorder.is_users && !recorder.is_listening;
}

void
jit_recorder_look(void)
{
	if (!recorder.is_users)
		return;
	lock_take(&recorder.lock);
	struct vm vm = recorder.target.vm;
	lock_release(&recorder.lock);
	vm.mode = PEEK_BY_SYSCALL;
	bool is_on = compiler_settings(&vm).is_on;
	lock_take(&recorder.lock);
	recorder.was_on[1] = recorder.was_on[0];
	recorder.was_on[0] = is_on;
	lock_release(&recorder.lock);
}

bool
jit_recorder_saw_on(void)
{
	lock_take(&recorder.lock);
	bool was_on = recorder.was_on[0] || recorder.was_on[1];
	lock_release(&recorder.lock);
	return was_on;
}

bool
jit_recorder_ran_after(int64_t time_ns)
{
	lock_take(&recorder.lock);
	bool has_run =
		recorder.is_users ||
		(recorder.ended != NULL && recorder.ended->ended_ns > time_ns);
	lock_release(&recorder.lock);
	return has_run;
}

uint64_t
jit_recorder_aborts(void)
{
	return recorder.aborts;
}

uint64_t
jit_recorder_flushes(enum flush_cause cause)
{
	return recorder.flushes[cause];
}

/**
 * A row at a time, between the VM's events. False after a start or a stop. If
 * there is nothing to copy, it has no start.
 */
static bool
copy_findings(struct findings *copy, bool is_borrowed)
{
	struct site_table *to = &copy->recording.sites;
	lock_take(&recorder.lock);
	uint64_t generation = recorder.generation;
	const struct findings *original = is_borrowed || recorder.is_users
						  ? recorder.live
						  : recorder.ended;
	if (original == NULL) {
		lock_release(&recorder.lock);
		copy->started_ns = 0;
		return true;
	}
	const struct site_table *from = &original->recording.sites;
	memcpy(copy, original, offsetof(struct findings, recording.sites));
	for (size_t i = 0; i < SITE_COUNT && generation == recorder.generation;
	     i++) {
		to->keys[i] = from->keys[i];
		to->clock = from->clock;
		to->evicted_count = from->evicted_count;
		if (to->keys[i] == 0)
			continue;
		struct site row = from->rows[i];
		lock_release(&recorder.lock);
		to->rows[i] = row;
		lock_take(&recorder.lock);
	}
	bool is_whole = generation == recorder.generation;
	lock_release(&recorder.lock);
	return is_whole;
}

static void
read_vm(struct findings *findings)
{
	struct vm vm = findings->vm;
	vm.mode = peek_claim_copies();
	findings->settings = compiler_settings(&vm);
	findings->trace_count = 0;
	/* Only the array is read, which is quick however many there are. */
	uintptr_t traces = peek64(vm.mode, vm.global + vm.layout.traces);
	for (size_t i = 1, end = trace_capacity(&vm); i < end; i++)
		findings->trace_count +=
			vm_reference(&vm,
				     traces + i * vm.layout.shape.reference) !=
			0;
	peek_release_copies(vm.mode);
	findings->ended_ns = clock_ns(CLOCK_REALTIME);
}

struct findings *
jit_recorder_copy(bool is_borrowed, struct error *error)
{
	struct findings *copy = memory_new(1, sizeof(*copy));
	if (copy == NULL) {
		error_out_of_memory(error);
		return NULL;
	}
	while (!copy_findings(copy, is_borrowed))
		continue;
	if (copy->started_ns == 0) {
		memory_free(copy);
		not_running(error);
		return NULL;
	}
	if (copy->is_running)
		read_vm(copy);
	return copy;
}

void
jit_recorder_after_fork(void)
{
	lock_create(&recorder.lock, LOCK_JIT_SITES);
	recorder.live = recorder.ended = NULL;
	recorder.borrower_count = 0;
	recorder.aborts = 0;
	for (int cause = 0; cause < FLUSH_CAUSE_COUNT; cause++)
		recorder.flushes[cause] = 0;
	recorder.is_recording = recorder.is_users = false;
	if (recorder.is_listening)
		vm_call_defer(&adjustment);
}
