/*
 * The walker and the recorder on damaged memory. Random bytes would fail the
 * first check, so real VMs stand still on threads of their own, deep in
 * walker_scene.lua. The input sets registers and overwrites what a walk of such
 * a VM reads, with numbers or with pointers to other such places.
 */
#include <lauxlib.h>
#include <lualib.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/os/thread.h"
#include "fuzz.h"
#include "reading/capture/recorder.h"
#include "reading/capture/walker.h"
#include "reading/probe/probe.h"
#include "reading/vm/c_frame.h"
#include "session/sampler/target.h"

enum { REGIONS_MAX = 256, PATCHES_MAX = 64, OBJECT_SIZE = 48 };

struct region {
	uintptr_t start;
	size_t size;
};

static struct scene {
	struct target target;
	struct registers registers;
	/** Writable, and read by a walk. */
	struct region regions[REGIONS_MAX];
	size_t region_count;
	struct region trace_code;
} scenes[2], *starting;

static sem_t parked;
static struct walker walker;
static struct recorder recorder;

static int
park(lua_State *L)
{
	(void)L;
	registers_here(&starting->registers);
	sem_post(&parked);
	for (;;)
		pause();
	return 0;
}

static int
park_if_compiled(void)
{
	return trace_base(&starting->target.vm) != 0 ? park(NULL) : 0;
}

static void *
run_scene(void *is_compiled)
{
	struct error error;
	lua_State *L = luaL_newstate();
	luaL_openlibs(L);
	REQUIRE(target_init(&starting->target, L, &error) == 0);
	if (vm_probed_layout(&error) == NULL)
		luaL_error(L, "%s", error.message);
	REQUIRE(luaL_loadfile(L, FUZZ_DIR "/walker_scene.lua") == 0);
	lua_pushcfunction(L, park);
	if (is_compiled != NULL)
		lua_pushlightuserdata(L, (void *)park_if_compiled);
	lua_call(L, is_compiled != NULL ? 2 : 1, 0);
	abort();
}

static void
add_region(struct scene *scene, uintptr_t start, size_t size)
{
	REQUIRE(scene->region_count < REGIONS_MAX);
	if (start != 0)
		scene->regions[scene->region_count++] =
			(struct region){start, size};
}

static void
add_frame_regions(struct scene *scene, const struct lua_frame *frame)
{
	const struct vm *vm = &walker.vm;
	uintptr_t thread = c_frame_coroutine(vm, frame->c_frame);
	add_region(scene, frame->function, OBJECT_SIZE);
	add_region(scene, frame->c_frame, vm->layout.c_frame_size);
	add_region(scene, thread, vm->layout.shape.coroutine.c_frame + VM_SLOT);
	if (frame->base != 0)
		add_region(scene, frame->base - 2 * VM_SLOT, 4 * VM_SLOT);
	if (frame->pc != 0)
		add_region(scene, frame->pc - 2 * VM_SLOT, 2 * VM_SLOT);
	if (frame->proto != 0)
		add_region(scene, frame->proto,
			   VM_GET(32, vm, frame->proto, proto.total_size));
}

static void
add_trace_regions(struct scene *scene, uintptr_t trace)
{
	const struct vm *vm = &walker.vm;
	uintptr_t snapshots = VM_GET(64, vm, trace, trace.snapshots);
	/* The instructions, the snapshots and their maps follow the header. */
	add_region(scene, trace, snapshots - trace);
	add_region(scene, snapshots,
		   VM_GET(16, vm, trace, trace.snapshot_count) * SNAPSHOT_SIZE);
	add_region(scene, VM_GET(64, vm, trace, trace.snapshot_map), 128);
	scene->trace_code =
		(struct region){VM_GET(64, vm, trace, trace.code),
				VM_GET(32, vm, trace, trace.code_size)};
}

static void
scene_start(struct scene *scene, bool is_compiled)
{
	struct error error;
	starting = scene;
	REQUIRE(thread_start("scene", run_scene, is_compiled ? scene : NULL,
			     &error) == 0);
	while (sem_wait(&parked) != 0)
		continue;
	const struct vm *vm = &scene->target.vm;
	walker.vm = *vm;
	walker_run(&walker, PEEK_BY_LOAD, scene->registers);
	REQUIRE(!walker.stack.facts.is_truncated && walker.lua.count > 12);
	REQUIRE((walker.stack.facts.trace != 0) == is_compiled);
	for (uint32_t i = 0; i < walker.lua.count; i++)
		add_frame_regions(scene, &walker.lua_frames[i]);
	add_region(scene, vm->global + vm->layout.vmstate, VM_SLOT);
	add_region(scene, vm->global + vm->layout.current_coroutine,
		   2 * VM_SLOT);
	if (is_compiled)
		add_trace_regions(
			scene, trace_by_number(vm, walker.stack.facts.trace));
}

/** A place with a whole word after it, `alignment` bytes from the last. */
static uintptr_t
input_place(struct input *input, const struct scene *scene, size_t alignment)
{
	const struct region *region =
		&scene->regions[input_number(input, 1) % scene->region_count];
	return region->start + input_number(input, 1) * alignment %
				       (region->size - VM_SLOT + alignment);
}

static uint64_t
input_word(struct input *input, const struct scene *scene, uint64_t old)
{
	uint8_t choice = input_number(input, 1);
	switch (choice % 6) {
	case 0:
		return old;
	case 1:
		return input_place(input, scene, VM_INSTRUCTION);
	case 2:
		return peek64(PEEK_BY_LOAD, input_place(input, scene, VM_SLOT));
	case 3:
		return old + (int8_t)input_number(input, 1);
	case 4:
		return old ^ input_number(input, 1) << (choice / 6 % 8 * 8);
	default:
		return input_number(input, 1 + choice / 6 % 8);
	}
}

static struct registers
input_registers(struct input *input, const struct scene *scene)
{
	const struct vm_layout *layout = &scene->target.vm.layout;
	const struct region code[] = {
		{layout->code_start, layout->code_end - layout->code_start},
		scene->trace_code};
	struct registers registers = scene->registers;
	uint8_t choice = input_number(input, 1);
	if (choice % 3 == lengthof(code) || code[choice % 3].size == 0)
		return registers;
	registers.is_caller = choice / 3 % 2;
	registers.value[REGISTER_PC] =
		code[choice % 3].start +
		input_number(input, 2) % code[choice % 3].size;
	const struct vm *vm = &scene->target.vm;
	registers.value[REGISTER_SP] =
		c_frame_near(vm, registers.value[REGISTER_SP], SIZE_MAX);
	const int used[] = {REGISTER_SP, REGISTER_VM_BASE, REGISTER_FP,
			    REGISTER_VM_PC};
	for (size_t i = 0; i < lengthof(used); i++)
		registers.value[used[i]] =
			input_word(input, scene, registers.value[used[i]]);
	return registers;
}

static void
walk_and_record(struct registers registers)
{
	walker_run(&walker, PEEK_BY_LOAD, registers);
	const struct stack *stack = &walker.stack;
	REQUIRE(stack->count > 0 && stack->count <= lengthof(stack->frames));
	REQUIRE(stack->facts.state < VM_STATE_COUNT);
	REQUIRE(stack->facts.leaf < stack->count);
	recorder_restart(&recorder, 0);
	recorder_add_stack(&recorder, &walker.vm, &walker.stack, 0);
	recorder_send(&recorder, stack->facts, 0, WEIGHT_ONCE);
	for (const struct record_header *record;
	     (record = ring_peek(&recorder.channel.ring)) != NULL;)
		ring_release(&recorder.channel.ring, record);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	recover_from_peeks();
	if (starting == NULL) {
		sem_init(&parked, 0, 0);
		scene_start(&scenes[0], false);
		scene_start(&scenes[1], true);
	}
	struct input input = {data, size};
	uint8_t choice = input_number(&input, 1);
	const struct scene *scene = &scenes[choice % 2];
	walker.vm = scene->target.vm;
	/* As in a VM whose snapshots are found by their guards. */
	if (choice / 2 % 4 == 3)
		walker.vm.layout.snapshots_know_code = false;
	struct registers registers = input_registers(&input, scene);

	struct {
		void *place;
		uint64_t old;
	} patches[PATCHES_MAX];
	size_t count = 0;
	for (; input.left > 0 && count < PATCHES_MAX; count++) {
		void *place =
			(void *)input_place(&input, scene, VM_INSTRUCTION);
		patches[count].place = place;
		memcpy(&patches[count].old, place, VM_SLOT);
		uint64_t word = input_word(&input, scene, patches[count].old);
		memcpy(place, &word, VM_SLOT);
	}
	walk_and_record(registers);
	while (count-- > 0)
		memcpy(patches[count].place, &patches[count].old, VM_SLOT);
	return 0;
}
