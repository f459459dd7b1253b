/* Turns trace events into sites. The VM's thread, inside the compiler. */
#include "sources/jit/events.h"

#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "reading/vm/call_site.h"
#include "reading/vm/snapshot.h"
#include "reading/vm/trace_array.h"
#include "sources/jit/marks.h"
#include "sources/jit/settings.h"

/** The arguments of an event. A start has the parent where an abort has why. */
enum { EVENT = 1, NUMBER, FUNCTION, POSITION, PARENT, CODE = PARENT, DETAIL };

/** How a trace ends: a byte, so far after the number of its next side trace. */
enum { LINK_OFFSET = 4, TO_INTERPRETER = 6, TO_RETURN = 7, TO_STITCH = 8 };

/** So many aborts a second are a storm; then fewer than so many are skipped. */
enum { STORM_BATCH = 10000, STORM_SKIP_END = 32 };

static struct lua_frame
function_argument(const struct vm *vm, lua_State *L, int index)
{
	struct lua_frame frame = {0};
	if (lua_type(L, index) == LUA_TFUNCTION)
		frame_from_function(vm, (uintptr_t)lua_topointer(L, index),
				    &frame);
	return frame;
}

/** Its prototype is 0 if it can be no site. `op` is from before compiling. */
static struct attempt
describe_attempt(const struct vm *vm, uintptr_t proto, uint32_t position,
		 uint8_t op, bool has_parent)
{
	if (VM_GET(32, vm, proto, proto.first_line) == LINE_OF_BUILTIN)
		return (struct attempt){0};
	bool is_branch =
		has_parent || (op >= OP_FIRST_RETURN && op <= OP_LAST_RETURN);
	/* A loop over pairs() starts at either of two instructions. */
	position += !is_branch && op == OP_CALL_NEXT;
	return (struct attempt){proto, position, is_branch};
}

static void
on_start(struct recording *recording, const struct vm *vm, lua_State *L)
{
	uintptr_t proto = function_argument(vm, L, FUNCTION).proto;
	uint32_t position = lua_tointeger(L, POSITION);
	recording->attempt = (struct attempt){0};
	if (proto != 0 && position < VM_GET(32, vm, proto, proto.code_size))
		recording->attempt =
			describe_attempt(vm, proto, position,
					 instruction_at(vm, proto, position).op,
					 lua_gettop(L) >= PARENT);
}

/** Its start may have been passed over, but a finished trace knows it. */
static struct attempt
attempt_of_trace(const struct vm *vm, uintptr_t trace)
{
	const struct vm_shape *shape = &vm->layout.shape;
	uintptr_t proto = vm_reference(vm, trace + shape->trace.start_pc -
						   shape->reference);
	uintptr_t offset =
		VM_REF(vm, trace, trace.start_pc) - proto_code(vm, proto);
	uint8_t op = VM_GET(8, vm, trace, trace.start_instruction);
	bool has_parent = op == OP_JUMP ||
			  (op >= OP_CALL_MULTIPLE && op <= OP_CALL_ITERATOR);
	return describe_attempt(vm, proto, offset / VM_INSTRUCTION, op,
				has_parent);
}

/** In a storm the same sites fail over and over, so a sample will do. */
static uint32_t
weigh_abort(struct recording *recording)
{
	if (recording->is_storm)
		recording->skip_count =
			hash_mix(recording->sites.clock, 1) % STORM_SKIP_END;
	uint32_t weight = recording->skip_count + 1;
	recording->batch_count += weight;
	if (recording->batch_count >= STORM_BATCH) {
		int64_t now = clock_ns(CLOCK_MONOTONIC);
		recording->is_storm =
			now - recording->batch_began_ns < NS_PER_SECOND;
		recording->batch_began_ns = now;
		recording->batch_count = 0;
	}
	return weight;
}

static struct site *
attempted_site(struct recording *recording, const struct vm *vm)
{
	const struct attempt *attempt = &recording->attempt;
	return site_intern(&recording->sites, vm, attempt->proto,
			   attempt->position, attempt->is_branch);
}

/** Tells the limit from the system's refusal, which have one code. */
static enum flush_cause
why_no_mcode(const struct vm *vm)
{
	enum { SMALL_KIB = 256 };
	uint64_t bytes = 0, limit_kib = compiler_settings(vm).maxmcode;
	for (uint32_t number = 1; number < trace_capacity(vm); number++) {
		uintptr_t trace = trace_by_number(vm, number);
		if (trace != 0)
			bytes += VM_GET(32, vm, trace, trace.code_size);
	}
	bool is_far_below =
		limit_kib > SMALL_KIB && bytes / 1024 < limit_kib / 16;
	return is_far_below ? FLUSH_WITHOUT_MEMORY : FLUSH_AT_MAXMCODE;
}

/** OpenResty's VM names the failing built-in, not the line of its call. */
static bool
find_caller(struct place *place, const struct vm *vm, lua_State *L)
{
	enum { LEVELS_MAX = 8 };
	bool has_passed = false;
	lua_Debug level;
	for (int i = 0; i < LEVELS_MAX && lua_getstack(L, i, &level); i++) {
		lua_getinfo(L, "fl", &level);
		uintptr_t proto = function_argument(vm, L, -1).proto;
		has_passed |= lua_rawequal(L, -1, FUNCTION);
		lua_pop(L, 1);
		if (has_passed && proto != 0 && level.currentline > 0) {
			place_read(place, vm, proto, UINT32_MAX);
			place->line = level.currentline;
			return true;
		}
	}
	return false;
}

static void
on_abort(struct recording *recording, const struct vm *vm, lua_State *L)
{
	/* Anything else is an error that the program itself has thrown. */
	unsigned code = lua_type(L, CODE) == LUA_TNUMBER
				? (uint16_t)lua_tointeger(L, CODE)
				: REASON_INTERRUPTED;
	if (code == REASON_NO_MCODE)
		recording->flush_cause = why_no_mcode(vm);
	const struct attempt *attempt = &recording->attempt;
	if (attempt->proto == 0)
		return;
	uintptr_t proto = function_argument(vm, L, FUNCTION).proto;
	uint32_t position = lua_tointeger(L, POSITION);
	if (code == REASON_OFF && position != 0)
		code = REASON_RETURN_TO_OFF;
	else if (code >= REASON_VM_COUNT)
		code = REASON_FOREIGN;
	struct site *site = attempted_site(recording, vm);
	struct cause *cause = &site->cause;
	bool keeps_cause = site->aborts > 0 && reason_is_minor(code) &&
			   !reason_is_minor(cause->reason);
	site->aborts += weigh_abort(recording);
	site->has_failed = true;
	site->state =
		!attempt->is_branch && position_is_marked(vm, attempt->proto,
							  attempt->position)
			? JIT_BLACKLISTED
			: JIT_ABORTING;
	if (keeps_cause)
		return;
	cause->reason = code;
	cause->detail =
		code == REASON_BUILTIN_VARIANT
			? function_argument(vm, L, DETAIL).id
			: lua_tointeger(L,
					code == REASON_FOREIGN ? CODE : DETAIL);
	if (proto != 0 &&
	    VM_GET(32, vm, proto, proto.first_line) != LINE_OF_BUILTIN)
		place_read(&cause->at, vm, proto, position);
	else if (!find_caller(&cause->at, vm, L))
		cause->at = site->start;
}

/** The event does not tell where the call is, but the last snapshot does. */
static void
find_stitch(struct site *site, struct vm vm, uintptr_t trace, uint8_t id)
{
	enum { DEPTH = 4 };
	struct lua_frame frames[DEPTH];
	struct frame_list list = {frames, 0, DEPTH};
	struct snapshot snapshot;
	struct cause *cause = &site->cause;
	*cause = (struct cause){REASON_STITCH, id, .at = site->start};
	vm.mode = peek_claim_copies();
	if (snapshot_last(&vm, trace, &snapshot))
		snapshot_frames(&vm, snapshot, &list);
	for (uint32_t i = 0; i < list.count; i++) {
		const struct lua_frame *caller = &frames[i];
		if (caller->proto == 0 || caller->pc == 0)
			continue;
		place_read(&cause->at, &vm, caller->proto,
			   (caller->pc - position_pc(&vm, caller->proto, 0)) /
				   VM_INSTRUCTION);
		if (id == VM_ID_C)
			callee_copy_name(&vm, caller,
					 call_site_callee(&vm, caller),
					 cause->callee, sizeof(cause->callee));
		break;
	}
	peek_release_copies(vm.mode);
}

static void
on_stop(struct recording *recording, const struct vm *vm, lua_State *L)
{
	uint32_t number = lua_tointeger(L, NUMBER);
	uint32_t maxtrace = compiler_settings(vm).maxtrace;
	/* The lowest free number is taken, so the last means a full cache. */
	if (maxtrace != 0 && number >= MIN(maxtrace, UINT16_MAX - 1U))
		recording->flush_cause = FLUSH_AT_MAXTRACE;
	struct attempt *attempt = &recording->attempt;
	uintptr_t trace = trace_by_number(vm, number);
	*attempt =
		trace != 0 ? attempt_of_trace(vm, trace) : (struct attempt){0};
	if (attempt->proto == 0)
		return;
	uint8_t id = function_argument(vm, L, FUNCTION).id,
		link = peek8(vm->mode,
			     trace + LINK_OFFSET +
				     vm->layout.shape.trace.next_side);
	bool is_stitch = link == TO_STITCH ||
			 (link == TO_RETURN && id != VM_ID_LUA),
	     is_stub = link == TO_INTERPRETER,
	     is_counted = recording->has_flushed && !attempt->is_branch;
	struct site *site =
		is_stitch || is_stub || is_counted
			? attempted_site(recording, vm)
			: site_find(&recording->sites,
				    proto_key(vm, attempt->proto,
					      &(struct chunk_memo){0}),
				    attempt->position, attempt->is_branch);
	if (site == NULL)
		return;
	site->compilations += is_counted;
	site->has_failed = is_stitch || is_stub;
	site->state = is_stub ? JIT_BLACKLISTED : JIT_STITCHED;
	if (!is_stub)
		site->aborts = 0;
	if (is_stitch)
		find_stitch(site, *vm, trace, id);
	else if (is_stub && site->aborts == 0)
		site->cause =
			(struct cause){REASON_NO_SIDE_TRACE, .at = site->start};
}

void
recording_take_event(struct recording *recording, const struct vm *vm,
		     lua_State *L)
{
	if (lua_type(L, EVENT) != LUA_TSTRING)
		return;
	const char *event = lua_tostring(L, EVENT);
	if (strcmp(event, "start") == 0) {
		on_start(recording, vm, L);
		return;
	}
	if (strcmp(event, "abort") == 0) {
		on_abort(recording, vm, L);
	} else if (strcmp(event, "stop") == 0) {
		on_stop(recording, vm, L);
	} else if (strcmp(event, "flush") == 0) {
		recording->flushes[recording->flush_cause]++;
		recording->flush_cause = FLUSH_BY_CALL;
		recording->has_flushed = true;
	}
	recording->attempt.proto = 0;
}

bool
event_is_abort(lua_State *L)
{
	const char *event = lua_tostring(L, EVENT);
	return event != NULL && event[0] == 'a';
}

bool
event_is_skipped(lua_State *L, _Atomic uint32_t *skip_count)
{
	uint32_t left = atomic_load_explicit(skip_count, memory_order_relaxed);
	const char *event = left > 0 ? lua_tostring(L, EVENT) : NULL;
	/* Of "start", "stop", "abort" and "flush", without a call. */
	if (event == NULL || event[0] != 'a')
		return event != NULL && event[0] == 's' && event[1] == 't' &&
		       event[2] == 'a';
	atomic_store_explicit(skip_count, left - 1, memory_order_relaxed);
	return lua_tointeger(L, CODE) != REASON_NO_MCODE;
}
