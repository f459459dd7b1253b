/*
 * Calls jit.on() for a function that is known only by its place. Any address
 * that we have kept may be of a freed one, so it has to be caught running.
 */
#include "sources/jit/retry.h"

#include <errno.h>
#include <string.h>

#include "base/os/thread.h"
#include "reading/vm/chunk_name.h"
#include "reading/vm/frames.h"
#include "session/sampler/vm_call.h"
#include "sources/jit/marks.h"

#define RETRY_TIMEOUT_NS (2 * NS_PER_SECOND)
#define LOOK_PERIOD_NS NS_PER_MS

enum { LEVELS_MAX = 8 };

struct search {
	struct vm vm;
	const char *file;
	uint32_t line;
	bool is_off, is_done;
};

static bool
has_wanted_mark(const struct search *search, uintptr_t proto)
{
	const struct vm *vm = &search->vm;
	struct function_origin origin;
	char file[LUA_FILE_MAX];
	proto_origin(vm, proto, &origin);
	lua_chunk_label(file, origin.chunk);
	if (strcmp(file, search->file) != 0)
		return false;
	for (uint32_t at = marks_next(vm, proto, 0); at != UINT32_MAX;
	     at = marks_next(vm, proto, at + 1)) {
		if (proto_line(vm, proto, position_pc(vm, proto, at)) ==
		    search->line)
			return true;
	}
	return false;
}

static void
search_stack(lua_State *L, void *argument)
{
	struct search *search = argument;
	lua_Debug level;
	for (int i = 0; i < LEVELS_MAX && lua_getstack(L, i, &level); i++) {
		struct lua_frame frame;
		lua_getinfo(L, "f", &level);
		if (!frame_from_function(&search->vm,
					 (uintptr_t)lua_topointer(L, -1),
					 &frame) ||
		    frame.proto == 0 || !has_wanted_mark(search, frame.proto))
			continue;
		search->is_off = proto_is_off(&search->vm, frame.proto);
		if (search->is_off)
			return;
		lua_getfield(L, LUA_REGISTRYINDEX, "_LOADED");
		lua_getfield(L, -1, "jit");
		lua_getfield(L, -1, "on");
		lua_pushvalue(L, -4);
		lua_call(L, 1, 0);
		search->is_done = true;
		return;
	}
}

int
jit_retry(const struct target *target, const char *file, uint32_t line,
	  struct error *error)
{
	struct search search = {target->vm, file, .line = line};
	/* What is on the stack is alive. */
	search.vm.mode = PEEK_BY_LOAD;
	int64_t deadline = deadline_in(RETRY_TIMEOUT_NS);
	while (clock_ns(CLOCK_MONOTONIC) < deadline) {
		if (vm_call_in_lua(target, search_stack, &search, error) != 0)
			return -1;
		if (search.is_done)
			return 0;
		if (search.is_off)
			return error_set(error, EBUSY,
					 "the application has called jit.off() "
					 "for that function, so it stays off");
		thread_sleep(LOOK_PERIOD_NS);
	}
	return error_set(error, ENOENT,
			 "nothing that is blacklisted at %.200s:%u was seen "
			 "running within two seconds",
			 file, line);
}
