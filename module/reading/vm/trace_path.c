/* Follows the bytecode between two snapshots of a trace. Signal-safe. */
#include "reading/vm/trace_path.h"

#include "reading/vm/trace_array.h"

/* In instructions read, of bytecode or IR. They bound the time of a sample. */
enum { BUDGET = 8192, INSTRUCTION_COST = 4, CALL_COST = 32 };

struct search {
	const struct vm *vm;
	uintptr_t trace;
	struct trace_paths *paths;
	struct trace_place to;
	/** The call that runs at both ends, which no path leaves. */
	int common;
	struct path path;
	int fork_count;
	/** Once it is used up, the search has failed. */
	int budget;
};

/* Each of these moves the path on, or returns false at a dead end. */

static bool
give_up(struct search *search)
{
	search->budget = 0;
	return false;
}

static bool
go_on(struct search *search, work_set work)
{
	struct path *path = &search->path;
	if (path->step_count == PATH_STEPS_MAX)
		return give_up(search);
	if (work != 0)
		search->paths->steps[path->step_count++] =
			(struct path_step){path->place, work};
	path->place.pc += VM_INSTRUCTION;
	return true;
}

/** A second round of a loop has nothing new to show. */
static bool
jump(struct path *path, struct instruction instruction)
{
	int distance = instruction_jump(instruction);
	if (distance < 0 && path->has_looped)
		return false;
	path->has_looped |= distance < 0;
	path->place.pc += (intptr_t)(distance + 1) * VM_INSTRUCTION;
	return true;
}

/** Leaves the jump for later. */
static bool
branch(struct search *search, struct instruction instruction)
{
	if (search->fork_count == PATH_FORKS_MAX)
		return give_up(search);
	struct path *fork = &search->paths->forks[search->fork_count];
	*fork = search->path;
	search->fork_count += jump(fork, instruction);
	return go_on(search, 0);
}

/** Also out of a pcall that made the call. */
static bool
leave_call(struct search *search)
{
	const struct inlined_call *calls = search->paths->tree.calls;
	struct trace_place *place = &search->path.place;
	if (place->call == search->common)
		return false;
	do
		*place = calls[place->call].caller;
	while (place->call != NO_CALL && calls[place->call].frame.proto == 0);
	return place->call != NO_CALL && go_on(search, 0);
}

static bool
enter_call(struct search *search, int call)
{
	if (call == NO_CALL)
		return give_up(search);
	uintptr_t proto = search->paths->tree.calls[call].frame.proto;
	search->path.place = (struct trace_place){
		call, proto_code(search->vm, proto) + VM_INSTRUCTION};
	return true;
}

/**
 * The Lua function that, by the next snapshot, is called at `caller`, or
 * NO_CALL. This also sees through pcall and metamethods.
 */
static int
callee_on_the_way(const struct search *search, struct trace_place caller)
{
	const struct inlined_call *calls = search->paths->tree.calls;
	int callee = NO_CALL;
	for (int i = search->to.call; i > caller.call;
	     i = calls[i].caller.call) {
		if (calls[i].frame.proto != 0)
			callee = i;
		if (calls[i].caller.call == caller.call &&
		    calls[i].caller.pc == caller.pc)
			return callee;
	}
	return NO_CALL;
}

static bool
follow_call(struct search *search, bool is_tail)
{
	struct call_tree *tree = &search->paths->tree;
	struct trace_place place = search->path.place;
	struct inlined_call *current = &tree->calls[place.call];
	struct trace_place caller = is_tail ? current->caller : place;
	struct lua_frame frame = current->frame, callee;
	frame.pc = place.pc;
	search->budget -= CALL_COST;
	enum trace_callee found = trace_callee(
		search->vm, search->trace, &frame, &search->budget, &callee);
	bool is_known = found == CALLEE_KNOWN;
	search->path.has_stranger |= found == CALLEE_STRANGER;
	if (is_known && callee.proto != 0) {
		callee.is_called_by_lua = !is_tail || frame.is_called_by_lua;
		return enter_call(search, call_tree_add(tree, caller, &callee));
	}
	work_set work = is_known ? work_of_builtin(callee.id) : WORK_ANY;
	int told = callee_on_the_way(search, caller);
	if (told != NO_CALL && told != place.call && work == WORK_ANY)
		return enter_call(search, told);
	return go_on(search, work) && (!is_tail || leave_call(search));
}

/** Where a trace begins, the VM has patched the bytecode to name it. */
static struct instruction
unpatched(const struct vm *vm, uintptr_t pc)
{
	struct instruction instruction = vm_instruction_before(vm, pc);
	if (instruction.op != OP_COMPILED_FOR &&
	    instruction.op != OP_COMPILED_ITERATION &&
	    instruction.op != OP_COMPILED_LOOP)
		return instruction;
	return vm_instruction_before(
		vm, trace_by_number(vm, instruction.d) +
			    vm->layout.shape.trace.start_instruction +
			    VM_INSTRUCTION);
}

static bool
follow_instruction(struct search *search)
{
	const struct vm *vm = search->vm;
	struct trace_place place = search->path.place;
	uintptr_t proto = search->paths->tree.calls[place.call].frame.proto;
	if (proto == 0)
		return go_on(search, WORK_ANY) && leave_call(search);
	if (!proto_contains(vm, proto, place.pc))
		return false;
	struct instruction instruction = unpatched(vm, place.pc);
	uint8_t op = instruction.op;
	if (op >= OP_CALL_MULTIPLE && op <= OP_CALL_ITERATOR)
		return follow_call(search,
				   instruction_is_tail_call(instruction));
	int metamethod = callee_on_the_way(search, place);
	if (metamethod != NO_CALL)
		return enter_call(search, metamethod);
	if (op <= OP_LAST_TEST)
		return go_on(search, work_of_instruction(instruction)) &&
		       branch(search,
			      vm_instruction_before(vm, search->path.place.pc));
	if (op == OP_JUMP || op == OP_CLOSE_UPVALUES || op == OP_CHECK_NEXT)
		return jump(&search->path, instruction);
	if (op >= OP_FIRST_RETURN && op <= OP_LAST_RETURN)
		return leave_call(search);
	if (op > OP_LAST_RETURN && op <= OP_LAST_LOOP_END)
		return branch(search, instruction);
	bool is_marker = (op > OP_LAST_LOOP_END && op < OP_JUMP) ||
			 op >= vm->layout.opcode_function;
	return go_on(search, is_marker ? 0 : work_of_instruction(instruction));
}

static bool
follow_path(struct search *search, bool is_fork)
{
	const struct trace_place *place = &search->path.place;
	for (bool has_moved = is_fork;; has_moved = true) {
		if (has_moved && place->call == search->to.call &&
		    place->pc == search->to.pc)
			return true;
		search->budget -= INSTRUCTION_COST;
		if (search->budget <= 0 || !follow_instruction(search))
			return false;
	}
}

/** The steps that may have made the machine code at the address. */
struct suspects {
	int first, last;
	work_set work;
};

/**
 * Where the path and the machine code have some kind of work equally often, the
 * compiler has removed none of it, and the two match in order.
 */
static struct suspects
find_suspects(const struct path_step *steps, int count,
	      const struct work_tally *tally)
{
	int seen[WORK_COUNTED] = {0}, before[WORK_COUNTED] = {0},
	    after[WORK_COUNTED] = {0};
	for (int i = 0; i < count; i++) {
		for (unsigned rest = steps[i].work % WORK_BIT(WORK_COUNTED);
		     rest != 0; rest &= rest - 1) {
			int work = __builtin_ctz(rest);
			if (++seen[work] == tally->passed[work])
				before[work] = i;
			else if (seen[work] == tally->passed[work] + 1)
				after[work] = i;
		}
	}
	enum work current = tally->current;
	struct suspects all = {0, count - 1, WORK_BIT(current)}, near = all;
	if (current < WORK_COUNTED && tally->passed[current] > 0 &&
	    seen[current] == tally->total[current])
		return (struct suspects){before[current], before[current],
					 WORK_ANY};
	/* A metamethod may have done it, or any operation on cdata. */
	if (current < WORK_COUNTED && seen[current] < tally->total[current] &&
	    (seen[current] > 0 || current > WORK_COPY_TABLE))
		all.work = near.work = WORK_ANY;
	bool ends_at_arithmetic = false;
	for (int work = 0; work < WORK_COUNTED; work++) {
		if (seen[work] != tally->total[work] || work == WORK_COLLECT)
			continue;
		near.first = MAX(near.first, before[work]);
		if (tally->passed[work] < seen[work] &&
		    after[work] <= near.last) {
			near.last = after[work];
			ends_at_arithmetic = work >= WORK_ADD;
		}
	}
	/* Arithmetic that is still to come has taken no time yet. */
	if (current == WORK_OTHER && near.first < near.last &&
	    ends_at_arithmetic)
		near.last--;
	return near.first <= near.last ? near : all;
}

/** Whether the path could have made each kind of work in the machine code. */
static bool
explains_code(const struct path_step *steps, int count,
	      const struct work_tally *tally)
{
	/* The compiler turns one kind of arithmetic into another. */
	const work_set arithmetic = WORK_BIT(WORK_ADD) |
				    WORK_BIT(WORK_MULTIPLY) |
				    WORK_BIT(WORK_DIVIDE);
	work_set done = WORK_BIT(WORK_COLLECT) | WORK_BIT(WORK_OTHER);
	for (int i = 0; i < count; i++)
		done |= steps[i].work;
	if ((done & arithmetic) != 0)
		done |= arithmetic;
	for (int work = 0; work < WORK_COUNTED; work++) {
		if (tally->total[work] > 0 && (done & WORK_BIT(work)) == 0)
			return false;
	}
	return (done & WORK_BIT(tally->current)) != 0;
}

/** What the suspects of some paths have in common. */
struct verdict {
	bool has_suspect;
	struct trace_place place;
};

static void
verdict_add(struct verdict *verdict, const struct trace_paths *paths,
	    struct suspects suspects)
{
	for (int i = suspects.first; i <= suspects.last; i++) {
		const struct path_step *step = &paths->steps[i];
		if ((step->work & suspects.work) == 0)
			continue;
		verdict->place =
			verdict->has_suspect
				? call_tree_common(&paths->tree, verdict->place,
						   step->place)
				: step->place;
		verdict->has_suspect = true;
	}
}

struct trace_place
trace_paths_search(const struct vm *vm, uintptr_t trace,
		   struct trace_paths *paths, struct trace_place from,
		   struct trace_place to, const struct work_tally *tally)
{
	const struct trace_place nowhere = {NO_CALL, 0};
	struct verdict likely = {false, nowhere}, unlikely = likely;
	struct search search = {
		.vm = vm,
		.trace = trace,
		.paths = paths,
		.to = to,
		.common = call_tree_common(&paths->tree, from, to).call,
		.fork_count = 1,
		.budget = BUDGET};
	paths->forks[0] = (struct path){.place = from};
	for (bool is_fork = false; search.fork_count > 0 && search.budget > 0;
	     is_fork = true) {
		search.path = paths->forks[--search.fork_count];
		if (!follow_path(&search, is_fork))
			continue;
		int count = search.path.step_count;
		search.budget -= count;
		bool is_likely = !search.path.has_stranger &&
				 explains_code(paths->steps, count, tally);
		verdict_add(is_likely ? &likely : &unlikely, paths,
			    find_suspects(paths->steps, count, tally));
	}
	if (search.budget <= 0)
		return nowhere;
	return likely.has_suspect ? likely.place : unlikely.place;
}
