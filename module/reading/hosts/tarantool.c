/* Lists Tarantool's fibers and describes them. Signal-safe. */
#include "reading/hosts/tarantool.h"

#include "base/util.h"
#include "reading/hosts/tarantool_layout.h"

enum { STEPS_MAX = 1 << 18 };

struct tarantool_layout tarantool_layout;
struct tarantool_thread *_Atomic tarantool_threads;

/** What the fibers that serve clients run; 0 until one has been seen. */
static _Atomic uintptr_t pool_function;

struct fiber {
	/** 0 once it is cached for reuse. */
	uint64_t id;
	/** 0 once it is dead. */
	uintptr_t function;
	uintptr_t saved_sp, next, name;
	uint32_t switches;
	bool is_running;
};

struct tarantool_thread *
tarantool_thread_find(uintptr_t global)
{
	struct tarantool_thread *thread = tarantool_threads;
	while (thread != NULL && thread->owner != global)
		thread = thread->next;
	return thread;
}

struct tarantool_thread
tarantool_thread_of(uintptr_t global)
{
	const struct tarantool_thread *own = tarantool_thread_find(global);
	const struct tarantool_layout *first = &tarantool_layout;
	return (struct tarantool_thread){
		.cord = own != NULL ? own->cord : first->cord,
		.alive = own != NULL ? own->alive : first->alive,
		.globals = own != NULL ? own->globals : first->globals};
}

/**
 * A fiber counts a switch before it stops being the running one. So if it is
 * not running, and then has its old count, it has not run.
 */
static struct fiber
fiber_read(enum peek_mode mode, uintptr_t cord, uintptr_t address)
{
	const struct tarantool_layout *layout = &tarantool_layout;
	const size_t word = sizeof(uintptr_t);
	char bytes[FIBER_SIZE_MAX + sizeof(uintptr_t)];
	uintptr_t running;
	peek_both(
		mode, (struct peek_part){&running, cord, word},
		(struct peek_part){bytes, address, layout->fiber.name + word});
	return (struct fiber){
		.id = field_at(bytes, layout->fiber.id, layout->fiber.id_size),
		.function = field_at(bytes, layout->fiber.function, word),
		.saved_sp = field_at(bytes, 0, word),
		.next = field_at(bytes, layout->fiber.link + LIST_NEXT, word),
		.name = layout->fiber.is_name_inline
				? address + layout->fiber.name
				: field_at(bytes, layout->fiber.name, word),
		.switches =
			field_at(bytes, layout->fiber.switches, sizeof(int)),
		.is_running = running == address};
}

static void
tarantool_describe(const struct vm *vm, uintptr_t key,
		   struct outermost outermost, struct host_facts *facts)
{
	tarantool_request_describe(vm, &outermost, facts);
	uintptr_t cord = tarantool_thread_of(vm->global).cord;
	if (cord == 0)
		return;
	struct fiber fiber = fiber_read(
		vm->mode, cord, key != 0 ? key : peek64(vm->mode, cord));
	peek_string(vm->mode, facts->fiber, fiber.name, FIBER_NAME_MAX);
	if (key != 0 && facts->request != 0 &&
	    fiber.saved_sp + ARCH_SWITCH_BYTES == outermost.walked_from)
		pool_function = fiber.function;
}

static bool
tarantool_look(const struct vm *vm, uintptr_t key, struct task *task)
{
	struct fiber fiber =
		fiber_read(vm->mode, tarantool_thread_of(vm->global).cord, key);
	uintptr_t pool = pool_function;
	*task = (struct task){
		.key = key,
		.version = hash_mix(
			hash_mix(hash_mix(0, fiber.id), fiber.switches),
			fiber.saved_sp),
		.is_background = pool != 0 && fiber.function != pool,
		.saved_sp = fiber.saved_sp};
	return !fiber.is_running && fiber.id != 0 && fiber.function != 0;
}

/** The head counts as the newest fiber, the cord's other lists as cached. */
static struct fiber
node_read(enum peek_mode mode, const struct tarantool_thread *thread,
	  uintptr_t node)
{
	if (node == thread->alive)
		return (struct fiber){.id = UINT64_MAX,
				      .next = peek64(mode, node + LIST_NEXT)};
	if (node - thread->cord < CORD_LISTS_MAX)
		return (struct fiber){0};
	return fiber_read(mode, thread->cord,
			  node - tarantool_layout.fiber.link);
}

/** The words of a cursor: a node, its id, its successor, the last id given. */
enum { LAST, LAST_ID, NEXT, GIVEN_ID };

/**
 * Fibers join only at the head, so ids fall along the list. A successor with a
 * lower id is therefore still in its place, whatever has become of the others.
 */
static uintptr_t
tarantool_next_task(const struct vm *vm, struct task_cursor *cursor)
{
	struct tarantool_thread thread = tarantool_thread_of(vm->global);
	uintptr_t head = thread.alive, *at = cursor->words;
	if (at[GIVEN_ID] == 0)
		at[GIVEN_ID] = UINT64_MAX;
	for (int i = 0; head != 0 && i < STEPS_MAX; i++) {
		if (at[LAST] == 0) {
			at[LAST] = head;
			at[LAST_ID] = UINT64_MAX;
			at[NEXT] = node_read(vm->mode, &thread, head).next;
		}
		uintptr_t node = at[NEXT];
		if (node == head)
			break;
		struct fiber fiber = node_read(vm->mode, &thread, node);
		if (fiber.id == 0 || fiber.id >= at[LAST_ID]) {
			struct fiber last =
				node_read(vm->mode, &thread, at[LAST]);
			if (last.id != at[LAST_ID]) {
				at[LAST] = 0;
				continue;
			}
			/* One without an id is about to join or to leave. */
			if (last.next != node || fiber.id == 0) {
				at[NEXT] = last.next != node ? last.next
							     : fiber.next;
				continue;
			}
			/* Ids of 32 bits have wrapped around here. */
			at[GIVEN_ID] = UINT64_MAX;
		}
		at[LAST] = node;
		at[LAST_ID] = fiber.id;
		at[NEXT] = fiber.next;
		if (fiber.id < at[GIVEN_ID]) {
			at[GIVEN_ID] = fiber.id;
			return node - tarantool_layout.fiber.link;
		}
	}
	return 0;
}

static const char *
tarantool_shortfall(void)
{
	if (tarantool_layout.cord == 0)
		return "Tarantool's fibers were not recognized, so there is no "
		       "label 'fiber', and parked fibers are left out";
	if (tarantool_layout.alive == 0)
		return "Tarantool's list of fibers was not recognized, so "
		       "parked fibers are left out";
	return NULL;
}

const struct host tarantool_host = {.describe = tarantool_describe,
				    .next_task = tarantool_next_task,
				    .look = tarantool_look,
				    .shortfall = tarantool_shortfall};
