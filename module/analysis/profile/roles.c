/* Gives functions their roles by name and file. Any thread. */
#include "analysis/profile/roles.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/util.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

/** A NULL ends the list. */
static bool
is_among(const char *text, const char *const *list)
{
	while (*list != NULL && strcmp(text, *list) != 0)
		list++;
	return *list != NULL;
}

#define IS_AMONG(text, ...)                                                    \
	is_among(text, (const char *const[]){__VA_ARGS__, NULL})

/** Whether the text is the prefix, and then some of those characters. */
static bool
has_shape(const char *text, const char *prefix, const char *characters)
{
	if (!text_starts_with(text, prefix))
		return false;
	text += strlen(prefix);
	return *text != '\0' && text[strspn(text, characters)] == '\0';
}

static bool
is_internal(const char *name, const char *file)
{
	const char *plus = strrchr(name, '+'), *base = text_basename(file);
	if (has_shape(plus != NULL ? plus + 1 : name, "0x",
		      "0123456789abcdef") ||
	    text_starts_with(name, "lj_") || text_starts_with(name, "luaJIT_"))
		return true;
	/*
	 * The VM's API, and its static functions that are often hot. A library
	 * may have such names too, if its source is known.
	 */
	if (*file == '\0')
		return has_shape(name, "lua_", LETTERS) ||
		       has_shape(name, "luaL_", LETTERS) ||
		       IS_AMONG(name, "func_newL", "newtab", "rehashtab",
				"resizestack");
	if (text_starts_with(base, "lj_"))
		return IS_AMONG(base + strcspn(base, "."), ".c", ".h", ".S");
	return IS_AMONG(base, "lib_aux.c", "lib_base.c", "lib_bit.c",
			"lib_buffer.c", "lib_debug.c", "lib_ffi.c", "lib_io.c",
			"lib_jit.c", "lib_math.c", "lib_os.c", "lib_package.c",
			"lib_string.c", "lib_table.c");
}

enum function_role
role_of_lua_file(const char *file)
{
	static const char *const directories[] = {
		"builtin/",   "share/lua/",   "share/tarantool/",
		"lualib/",    "resty/",       ".rocks/",
		".luarocks/", "lua_modules/", "third_party/",
		"vendor/",    "third-party/", "deps/"};
	if (text_starts_with(file, "builtin/"))
		return ROLE_HOST;
	for (const char *at = file; at != NULL; at = strchr(at, '/')) {
		at += *at == '/';
		for (size_t i = 0; i < lengthof(directories); i++) {
			if (text_starts_with(at, directories[i]))
				return ROLE_LIBRARY;
		}
	}
	return ROLE_APPLICATION;
}

enum function_role
role_of_function(const struct profile *profile, uint32_t id)
{
	const struct profile_function *function = profile_function(profile, id);
	const char *name = profile_string(profile, function->name),
		   *file = profile_string(profile, function->file);
	switch (function->kind) {
	case FUNCTION_LUA:
		return role_of_lua_file(file);
	case FUNCTION_BUILTIN:
		return IS_AMONG(name, "pcall", "xpcall", "ffi.__call")
			       ? ROLE_WRAPPER
			       : ROLE_BUILTIN;
	case FUNCTION_NATIVE:
		return is_internal(name, file) ? ROLE_INTERNAL : ROLE_NATIVE;
	default:
		return strcmp(name, "[compiled]") == 0 ? ROLE_COMPILED
						       : ROLE_MARKER;
	}
}

static struct function_view
view_function(const struct profile *profile, uint32_t id)
{
	const struct profile_function *function = profile_function(profile, id);
	const char *name = profile_string(profile, function->name);
	struct function_view view = {.role = role_of_function(profile, id)};
	/*
	 * With debug information, one call of libm is a dozen inlined frames,
	 * whose shares differ from run to run.
	 */
	view.owns_callees =
		IS_AMONG(name, "[GC]", "[JIT compiler]", "[trace exit]") ||
		strstr(profile_string(profile, function->file),
		       "sysdeps/ieee754/") != NULL;
	/*
	 * These do their work in the VM's static functions, which only a known
	 * source tells from a library's.
	 */
	view.owns_fileless = view.role == ROLE_BUILTIN &&
			     (text_starts_with(name, "string.") ||
			      text_starts_with(name, "table."));
	return view;
}

static bool
is_lua(const struct profile *profile, uint32_t function)
{
	return function != 0 &&
	       profile_function(profile, function)->kind <= FUNCTION_BUILTIN;
}

static void
find_start_up(struct application_view *view, const struct profile *profile)
{
	struct stack_view *stacks = view->stacks;
	for (uint32_t id = 1; id <= profile->stacks.count; id++)
		stacks[id].has_lua =
			stacks[profile_stack(profile, id)->caller].has_lua ||
			is_lua(profile, profile_stack_function(profile, id));
	for (uint32_t id = profile->stacks.count; id > 0; id--) {
		if (stacks[id].has_lua || stacks[id].leads_to_lua)
			stacks[profile_stack(profile, id)->caller]
				.leads_to_lua = true;
		if (!stacks[id].has_lua && stacks[id].leads_to_lua)
			view->functions[profile_stack_function(profile, id)]
				.is_start_up = true;
	}
}

/** `owner` is the nearest caller that is shown, or 0. */
static bool
is_folded(const struct application_view *view, const struct profile *profile,
	  uint32_t id, uint32_t owner)
{
	const struct profile_function *function = profile_function(profile, id);
	const struct function_view *own = &view->functions[id],
				   *above = &view->functions[owner];
	switch (own->role) {
	case ROLE_INTERNAL:
		return true;
	case ROLE_NATIVE:
		return above->owns_callees ||
		       (above->owns_fileless && function->file == 0) ||
		       (owner == 0 && own->is_start_up);
	case ROLE_WRAPPER:
		/*
		 * Only the interpreter has a frame for an FFI call, which would
		 * split one leak in two.
		 */
		return profile->report.measure == MEASURE_NATIVE &&
		       is_lua(profile, owner) &&
		       strcmp(profile_string(profile, function->name),
			      "ffi.__call") == 0;
	default:
		return own->role == ROLE_COMPILED && is_lua(profile, owner);
	}
}

static void
view_stack(struct application_view *view, const struct profile *profile,
	   uint32_t id)
{
	uint32_t caller = profile_stack(profile, id)->caller,
		 function = profile_stack_function(profile, id);
	struct stack_view *stack = &view->stacks[id],
			  *above = &view->stacks[caller];
	stack->owner = above->owner;
	stack->has_outermost = above->has_outermost;
	if (is_folded(view, profile, function, above->owner))
		return;
	/* A marker with no caller, such as [truncated], may stand for Lua. */
	bool opens =
		is_lua(profile, function) || !view->stacks[0].leads_to_lua ||
		(caller == 0 &&
		 profile_function(profile, function)->kind == FUNCTION_MARKER);
	stack->display = opens && !above->has_outermost ? DISPLAY_OUTERMOST
							: DISPLAY_KEPT;
	stack->has_outermost |= opens;
	stack->owner = function;
}

bool
application_view_create(struct application_view *view,
			const struct profile *profile)
{
	view->functions = memory_new(profile->functions.count + 1,
				     sizeof(*view->functions));
	view->stacks =
		memory_new(profile->stacks.count + 1, sizeof(*view->stacks));
	if (view->functions == NULL || view->stacks == NULL)
		return false;
	for (uint32_t id = 1; id <= profile->functions.count; id++)
		view->functions[id] = view_function(profile, id);
	find_start_up(view, profile);
	for (uint32_t id = 1; id <= profile->stacks.count; id++)
		view_stack(view, profile, id);
	return true;
}

void
application_view_destroy(struct application_view *view)
{
	memory_free(view->functions);
	memory_free(view->stacks);
}
