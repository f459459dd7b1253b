/* Keeps the list of sampled VMs. Any thread. */
#include "session/vms.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/pages.h"
#include "reading/vm/objects.h"
#include "session/sampler/sources.h"
#include "session/sampler/vm_call.h"

struct vms vms;

static struct sampler *first;
static struct store *store;

void
vms_init(struct sampler *first_sampler, struct store *session_store)
{
	first = first_sampler;
	store = session_store;
}

static struct further_vm *
skip_free(struct further_vm *vm)
{
	while (vm != NULL && vm->sampler.target.state == NULL)
		vm = vm->next;
	return vm;
}

static struct further_vm *
newest(void)
{
	return skip_free(vms.further);
}

static struct further_vm *
after(const struct further_vm *vm)
{
	return skip_free(vm->next);
}

struct further_vm *
vms_find(const lua_State *vm)
{
	for (struct further_vm *further = newest(); further != NULL;
	     further = after(further)) {
		if (further->sampler.target.state == vm)
			return further;
	}
	return NULL;
}

static bool
has_first_thread(void)
{
	return first->target.state != NULL && vms.first_ended_cpu_ns == 0;
}

struct sampler *
vms_sampler_on(pid_t thread_id)
{
	for (struct further_vm *vm = newest(); vm != NULL; vm = after(vm)) {
		if (vm->sampler.target.thread_id == thread_id)
			return &vm->sampler;
	}
	return has_first_thread() && first->target.thread_id == thread_id
		       ? first
		       : NULL;
}

static bool
is_taken(const char *name, const struct sampler *asker)
{
	for (struct further_vm *vm = newest(); vm != NULL; vm = after(vm)) {
		if (strcmp(vm->sampler.thread_name, name) == 0)
			return true;
	}
	return asker != first && has_first_thread() &&
	       strcmp(first->thread_name, name) == 0;
}

/** Threads inherit their creator's name, so repeats are the rule. */
static void
name_thread(struct sampler *sampler, pthread_t thread)
{
	char given[THREAD_NAME_MAX] = "", name[THREAD_NAME_MAX];
	if (pthread_getname_np(thread, given, sizeof(given)) != 0 ||
	    given[0] == '\0')
		snprintf(given, sizeof(given), "thread");
	memcpy(name, given, sizeof(name));
	for (int i = 2; is_taken(name, sampler); i++) {
		char suffix[THREAD_NAME_MAX];
		size_t size = snprintf(suffix, sizeof(suffix), "#%d", i) + 1,
		       kept = strnlen(given, sizeof(name) - size);
		memcpy(name, given, kept);
		memcpy(name + kept, suffix, size);
	}
	store_lock(store);
	memcpy(sampler->thread_name, name, sizeof(name));
	store_unlock(store);
}

void
vms_set_first(const struct target *target)
{
	first->target = *target;
	vms.first_ended_cpu_ns = 0;
	if (vms.further_count > 0)
		name_thread(first, target->thread);
}

static int64_t
cpu_since_joining(const struct further_vm *vm)
{
	return MAX(clock_ns(vm->sampler.target.cpu_clock) - vm->joined_cpu_ns,
		   0);
}

int64_t
vms_further_cpu_ns(void)
{
	if (!vms.has_had_further)
		return 0;
	int64_t sum = vms.past_cpu_ns;
	for (struct further_vm *vm = newest(); vm != NULL; vm = after(vm))
		sum += cpu_since_joining(vm);
	return sum;
}

struct further_vm *
vms_add(const struct target *target)
{
	struct further_vm *vm = vms.further;
	while (vm != NULL && (vm->sampler.target.state != NULL ||
			      sources_are_running(&vm->sampler)))
		vm = vm->next;
	if (vm == NULL) {
		if ((vm = pages_map(sizeof(*vm))) == NULL)
			return NULL;
		vm->sampler.first = first;
		vm->next = vms.further;
		vms.further = vm;
	}
	if (vms.further_count == 0 && !first->labels_thread &&
	    has_first_thread())
		name_thread(first, first->target.thread);
	name_thread(&vm->sampler, target->thread);
	vm->joined_ns = clock_ns(CLOCK_MONOTONIC);
	store_lock(store);
	vm->joined_cpu_ns = clock_ns(target->cpu_clock);
	vm->sampler.target = *target;
	vms.further_count++;
	vms.has_had_further = true;
	store_unlock(store);
	return vm;
}

static void
stop_sources(struct sampler *sampler)
{
	struct error ignored;
	sources_adjust(sampler, (struct sampling[SOURCE_COUNT]){0}, &ignored);
}

int
vms_demote(struct error *error)
{
	struct further_vm *moved = vms_add(&first->target);
	if (moved == NULL)
		return error_out_of_memory(error);
	memcpy(moved->sampler.thread_name, first->thread_name, THREAD_NAME_MAX);
	return 0;
}

void
vms_remove(struct further_vm *vm)
{
	stop_sources(&vm->sampler);
	store_lock(store);
	vms.past_cpu_ns += cpu_since_joining(vm);
	vm->sampler.target.state = NULL;
	vms.further_count--;
	store_unlock(store);
}

void
vms_promote(void)
{
	struct further_vm *heir = newest();
	for (struct further_vm *vm = newest(); vm != NULL; vm = after(vm))
		heir = vm->joined_ns < heir->joined_ns ? vm : heir;
	stop_sources(first);
	stop_sources(&heir->sampler);
	store_lock(store);
	/* Windows read the first's clock, and their sum must not jump. */
	vms.past_cpu_ns +=
		(has_first_thread() ? clock_ns(first->target.cpu_clock)
				    : vms.first_ended_cpu_ns) -
		heir->joined_cpu_ns;
	first->target = heir->sampler.target;
	memcpy(first->thread_name, heir->sampler.thread_name, THREAD_NAME_MAX);
	for (struct window *window = store->windows; window != NULL;
	     window = window->next)
		window->thread_clock = first->target.cpu_clock;
	heir->sampler.target.state = NULL;
	vms.further_count--;
	vms.is_first_attached = true;
	vms.first_ended_cpu_ns = 0;
	store_unlock(store);
	vm_call_attach(NULL);
	vm_call_attach(first->target.state);
}

/** The store reads such a channel for good, whichever VM has it later. */
static void
show_channels(struct sampler *sampler)
{
	for (int source = 0; source < SOURCE_COUNT; source++) {
		struct recorder *recorder = sampler->recorders[source];
		if (recorder == NULL || recorder->channel.is_listed)
			continue;
		store_lock(store);
		recorder->channel.is_listed = true;
		recorder->channel.next = store->channels[SOURCE_FURTHER];
		store->channels[SOURCE_FURTHER] = &recorder->channel;
		store_unlock(store);
	}
}

int
vms_adjust(const struct sampling wanted[SOURCE_COUNT], struct error *error)
{
	/* The last VM keeps its label until the running profiles end. */
	if (vms.further_count > 0 || wanted[SOURCE_CPU].interval == 0)
		sources_label_thread(first, vms.further_count > 0);
	if (sources_adjust(first, wanted, error) != 0)
		return -1;
	const struct sampling of_time[SOURCE_COUNT] = {
		[SOURCE_CPU] = wanted[SOURCE_CPU],
		[SOURCE_WAITS] = wanted[SOURCE_WAITS]};
	for (struct further_vm *vm = newest(); vm != NULL; vm = after(vm)) {
		sources_label_thread(&vm->sampler, true);
		int status = sources_adjust(&vm->sampler, of_time, error);
		show_channels(&vm->sampler);
		if (status != 0)
			return -1;
	}
	return 0;
}

int
vms_check(struct error *error)
{
	/* One that has left may still be stopping. */
	for (struct further_vm *vm = vms.further; vm != NULL; vm = vm->next) {
		if (sources_check(&vm->sampler, error) != 0)
			return -1;
	}
	return sources_check(first, error);
}

void
vms_complete_timers(struct lock *lock)
{
	cpu_timers_complete(&first->timers, lock);
	for (struct further_vm *vm = newest(); vm != NULL; vm = after(vm))
		cpu_timers_complete(&vm->sampler.timers, lock);
}

static uint64_t
bytes_written(const struct sampler *sampler)
{
	uint64_t sum = 0;
	for (int source = 0; source < SOURCE_COUNT; source++) {
		if (sampler->recorders[source] != NULL)
			sum += sampler->recorders[source]->channel.ring.head;
	}
	return sum;
}

uint64_t
vms_bytes_written(void)
{
	uint64_t sum = bytes_written(first);
	for (struct further_vm *vm = vms.further; vm != NULL; vm = vm->next)
		sum += bytes_written(&vm->sampler);
	return sum;
}

struct further_memory
vms_further_memory(void)
{
	struct further_memory sum = {0};
	if (vms.further == NULL)
		return sum;
	store_lock(store);
	for (struct further_vm *vm = newest(); vm != NULL; vm = after(vm))
		sum.lua_heap += vm_heap_size(&vm->sampler.target.vm);
	for (struct channel *channel = store->channels[SOURCE_FURTHER];
	     channel != NULL; channel = channel->next)
		sum.own += sizeof(struct recorder);
	store_unlock(store);
	return sum;
}

bool
vms_caveat(char text[WARNING_SIZE_MAX])
{
	if (vms.further_count == 0)
		return false;
	snprintf(text, WARNING_SIZE_MAX,
		 "this covers only the VM of thread '%s', and not the other "
		 "attached ones",
		 first->thread_name);
	return true;
}

void
vms_after_fork(void)
{
	if (first == NULL)
		return;
	bool is_attached = vms.is_first_attached;
	sources_after_fork(first);
	for (struct further_vm *vm = newest(); vm != NULL; vm = after(vm)) {
		if (!target_is_this_thread(&vm->sampler.target))
			continue;
		first->target = vm->sampler.target;
		target_note_thread(&first->target);
		vm_call_attach(NULL);
		vm_call_attach(first->target.state);
		is_attached = true;
	}
	vms = (struct vms){.is_first_attached =
				   is_attached && first->target.state != NULL};
}
