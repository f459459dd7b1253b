/* Turns stacks into records. Signal-safe; the VM's thread only. */
#include "reading/capture/recorder.h"

#include <string.h>

#include "base/pages.h"
#include "base/util.h"
#include "reading/capture/stack.h"

enum {
	/* Bounds what the store must keep, and keeps `known` half empty. */
	DEFINITIONS_PER_EPOCH = RECORDER_KEYS / 2 - STACK_DEPTH_MAX,
	NAMING_ATTEMPTS_MAX = 6,
	FUNCTION_START_LIMIT = 1 << 29,
};

/** The store follows one epoch for all further VMs, so they move together. */
static _Atomic uint32_t further_epoch;

static void
recorder_enter_epoch(struct recorder *recorder, uint32_t epoch)
{
	if ((epoch ^ recorder->epoch) > UINT16_MAX)
		memset(recorder->known, 0, sizeof(recorder->known));
	recorder->epoch = epoch;
	recorder->definition_count = 0;
}

static void
recorder_next_epoch(struct recorder *recorder)
{
	do
		recorder_enter_epoch(recorder, recorder->channel.is_further
						       ? ++further_epoch
						       : recorder->epoch + 1);
	while ((uint16_t)recorder->epoch == 0);
}

static void
recorder_follow_epoch(struct recorder *recorder)
{
	uint32_t epoch = further_epoch;
	if (epoch != recorder->epoch && (uint16_t)epoch != 0)
		recorder_enter_epoch(recorder, epoch);
}

struct recorder *
recorder_new(int source)
{
	struct recorder *recorder = pages_map(sizeof(*recorder));
	if (recorder != NULL)
		recorder->channel.source = source;
	return recorder;
}

void
recorder_populate(struct recorder *recorder)
{
	if (recorder == NULL || recorder->is_populated)
		return;
	recorder->is_populated = true;
	pages_populate(recorder, sizeof(*recorder));
}

void
recorder_restart(struct recorder *recorder, uint64_t salt)
{
	recorder_next_epoch(recorder);
	recorder_clear(recorder);
	recorder->salt = salt;
}

/** The key's entry, or the free one that it would take. */
static struct known_key *
known_slot(struct recorder *recorder, uint64_t key)
{
	for (size_t at = key;; at++) {
		struct known_key *known = &recorder->known[at % RECORDER_KEYS];
		if (known->epoch != (uint16_t)recorder->epoch ||
		    known->key == key)
			return known;
	}
}

static bool
is_known(const struct recorder *recorder, const struct known_key *known)
{
	return known->epoch == (uint16_t)recorder->epoch;
}

/** Sends a definition's `body`, up to the end of `text`, its last field. */
static bool
send_definition(struct recorder *recorder, enum record_type type, uint64_t key,
		const void *body, const char *text)
{
	size_t size = text + strlen(text) + 1 - (const char *)body;
	struct definition *record = ring_reserve(&recorder->channel.ring, type,
						 sizeof(*record) + size);
	if (record == NULL)
		return false;
	record->key = key;
	record->epoch = recorder->epoch;
	memcpy(record + 1, body, size);
	ring_commit(&recorder->channel.ring, &record->header);
	return true;
}

static void
define(struct recorder *recorder, struct known_key *known,
       enum record_type type, uint64_t key, const void *body, const char *text)
{
	if (!send_definition(recorder, type, key, body, text)) {
		recorder->is_incomplete = true;
		return;
	}
	*known = (struct known_key){.key = key, .epoch = recorder->epoch};
	recorder->definition_count++;
}

/** A few callers are asked for a function's name, each once in a row. */
static bool
should_ask_name(const struct recorder *recorder, struct known_key *known,
		uint32_t caller)
{
	if (!is_known(recorder, known) ||
	    known->naming_attempts == NAMING_ATTEMPTS_MAX ||
	    known->latest_caller == caller)
		return false;
	known->naming_attempts++;
	known->latest_caller = caller;
	return true;
}

static void
add_frame(struct recorder *recorder, struct record_frame frame)
{
	if (recorder->frame_count < lengthof(recorder->frames))
		recorder->frames[recorder->frame_count++] = frame;
}

__attribute__((cold, noinline)) static void
define_function(struct recorder *recorder, const struct vm *vm, uintptr_t proto,
		struct known_key *known, uint64_t key)
{
	struct function_origin origin;
	proto_origin(vm, proto, &origin);
	origin.fingerprint = proto_fingerprint(vm, proto);
	define(recorder, known, RECORD_FUNCTION, key, &origin, origin.chunk);
}

__attribute__((cold, noinline)) static void
send_name(struct recorder *recorder, const struct vm *vm,
	  const struct lua_frame *frame, uint64_t key)
{
	char name[FUNCTION_NAME_MAX];
	if (stack_frame_name(vm, frame, name))
		send_definition(recorder, RECORD_NAME, key, name, name);
}

static void
add_lua(struct recorder *recorder, const struct vm *vm,
	const struct lua_frame *frame, struct chunk_memo *memo)
{
	uint64_t key = proto_key(vm, frame->proto, memo) ^ recorder->salt;
	struct known_key *known = known_slot(recorder, key);
	if (!is_known(recorder, known))
		define_function(recorder, vm, frame->proto, known, key);
	/* Off a trace, the same caller has more to tell. */
	if ((frame->is_called_by_lua || frame->is_called_by_pcall) &&
	    should_ask_name(recorder, known,
			    frame[1].pc + (frame[1].base != 0)))
		send_name(recorder, vm, frame, key);
	add_frame(recorder,
		  (struct record_frame){
			  .kind = FRAME_LUA,
			  .key = key,
			  .position = proto_line(vm, frame->proto, frame->pc)});
}

static void
add_native(struct recorder *recorder, const struct stack_frame *frame)
{
	const struct object *object = frame->object;
	struct known_key *known = known_slot(recorder, object->key);
	if (!is_known(recorder, known))
		define(recorder, known, RECORD_OBJECT, object->key,
		       &object->identity, object->identity.path);
	uint32_t start = frame->function_start;
	add_frame(recorder,
		  (struct record_frame){
			  .kind = FRAME_NATIVE,
			  .key = object->key,
			  .position = frame->address,
			  .function_start =
				  start < FUNCTION_START_LIMIT ? start : 0});
}

void
recorder_add_marker(struct recorder *recorder, enum frame_kind kind,
		    enum vm_state state)
{
	add_frame(recorder, (struct record_frame){
				    .kind = kind,
				    .key = kind == FRAME_STATE ? state : 0});
}

void
recorder_add_stack(struct recorder *recorder, const struct vm *vm,
		   struct stack *stack, uint32_t skipped)
{
	if (recorder->channel.is_further)
		recorder_follow_epoch(recorder);
	stack_fold_label_frames(stack, vm);
	struct chunk_memo memo = {0};
	for (uint32_t i = skipped; i < stack->count; i++) {
		const struct stack_frame *frame = &stack->frames[i];
		if (frame->kind == FRAME_LUA)
			add_lua(recorder, vm, frame->lua, &memo);
		else if (frame->kind == FRAME_NATIVE)
			add_native(recorder, frame);
		else if (frame->kind == FRAME_BUILTIN)
			add_frame(recorder,
				  (struct record_frame){.kind = FRAME_BUILTIN,
							.key = frame->lua->id});
		else
			recorder_add_marker(recorder, frame->kind,
					    stack->facts.state);
	}
}

struct sample_facts
recorder_add_wait(struct recorder *recorder, const struct vm *vm,
		  struct stack *stack, bool is_idle)
{
	recorder_add_marker(recorder, is_idle ? FRAME_IDLE : FRAME_BLOCKED,
			    VM_INTERP);
	if (is_idle)
		return (struct sample_facts){.state = STATE_IDLE};
	struct sample_facts facts = stack->facts;
	facts.state = STATE_BLOCKED;
	facts.is_outside_vm = false;
	facts.leaf++;
	recorder_add_stack(recorder, vm, stack, 0);
	return facts;
}

void
recorder_add_function(struct recorder *recorder,
		      const struct function_origin *origin, const char *name,
		      uint32_t line)
{
	uint64_t key = hash_bytes(recorder->salt, origin,
				  offsetof(struct function_origin, chunk) +
					  strlen(origin->chunk));
	struct known_key *known = known_slot(recorder, key);
	if (!is_known(recorder, known))
		define(recorder, known, RECORD_FUNCTION, key, origin,
		       origin->chunk);
	if (name != NULL && strlen(name) < FUNCTION_NAME_MAX &&
	    should_ask_name(recorder, known, hash_bytes(0, name, strlen(name))))
		send_definition(recorder, RECORD_NAME, key, name, name);
	add_frame(recorder, (struct record_frame){.kind = FRAME_LUA,
						  .key = key,
						  .position = line});
}

void
recorder_count_dropped(struct recorder *recorder, enum vm_state state,
		       int64_t weight)
{
	recorder->channel.dropped[state].weight += weight;
	recorder->channel.dropped[state].samples++;
}

bool
recorder_send(struct recorder *recorder, struct sample_facts facts,
	      int64_t time_ns, int64_t weight)
{
	struct channel *channel = &recorder->channel;
	size_t size = recorder->frame_count * sizeof(recorder->frames[0]);
	struct sample_record *record =
		recorder->is_incomplete
			? NULL
			: ring_reserve(&channel->ring, RECORD_SAMPLE,
				       sizeof(*record) + size);
	if (record != NULL) {
		record->time_ns = time_ns;
		record->weight = weight;
		record->delay_ns =
			weight != WEIGHT_ONCE && channel->delay_ns != 0
				? atomic_exchange(&channel->delay_ns, 0)
				: 0;
		record->preempted_ns =
			record->delay_ns != 0
				? atomic_exchange(&channel->preempted_ns, 0)
				: 0;
		record->allocation = recorder->allocation;
		record->labels = recorder->labels;
		const char *thread_name = recorder->thread_name;
		if (thread_name != NULL)
			memcpy(record->labels.host.thread, thread_name,
			       THREAD_NAME_MAX);
		record->facts = facts;
		record->frame_count = recorder->frame_count;
		memcpy(record->frames, recorder->frames, size);
		ring_commit(&channel->ring, &record->header);
	} else {
		recorder_count_dropped(recorder, facts.state, weight);
	}
	return record != NULL;
}

void
recorder_clear(struct recorder *recorder)
{
	recorder->frame_count = 0;
	recorder->labels.count = 0;
	host_facts_clear(&recorder->labels.host);
	recorder->is_incomplete = false;
	if (recorder->definition_count >= DEFINITIONS_PER_EPOCH)
		recorder_next_epoch(recorder);
}
