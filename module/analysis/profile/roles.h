/*
 * Tells what belongs to the VM, a library or the application, for the viewer,
 * the command, the diagnosis and the compiler's report alike. Any thread.
 */
#pragma once

#include "analysis/profile/profile.h"

/** From what a user can change least to what they can change most. */
enum function_role {
	/** `[compiled]`, which is its caller's own work. */
	ROLE_COMPILED,
	/** Any other frame in brackets. */
	ROLE_MARKER,
	/** The VM's internals, and native code that has no name. */
	ROLE_INTERNAL,
	/** A built-in that only passes a call on, such as `pcall`. */
	ROLE_WRAPPER,
	ROLE_NATIVE,
	ROLE_BUILTIN,
	/** Lua that is built into Tarantool, such as its `pairs`. */
	ROLE_HOST,
	ROLE_LIBRARY,
	ROLE_APPLICATION
};

/** What becomes of a stack's innermost frame in the application's view. */
enum frame_display {
	/** It is left out, and counts for whatever shows its caller. */
	DISPLAY_FOLDED,
	/** It is a callee of whatever shows its caller. */
	DISPLAY_KEPT,
	/** Its callers are start-up frames, which are left out. */
	DISPLAY_OUTERMOST
};

enum function_role
role_of_function(const struct profile *profile, uint32_t id);

/** Goes by where package managers and hosts put their Lua files. */
enum function_role
role_of_lua_file(const char *file);

/** Row 0 is padding in both arrays. */
struct application_view {
	struct function_view {
		uint8_t role;
		/** It is on the way to some stack's first Lua frame. */
		bool is_start_up;
		/** Which native callees are its work: all, or fileless. */
		bool owns_callees, owns_fileless;
	} * functions;
	struct stack_view {
		/** The function of the innermost frame that is not folded. */
		uint32_t owner;
		uint8_t display;
		bool has_lua, leads_to_lua, has_outermost;
	} * stacks;
};

/** False if memory ran out. Destroy it in either case. */
bool
application_view_create(struct application_view *view,
			const struct profile *profile);

void
application_view_destroy(struct application_view *view);
