/*
 * Learns which of the VM's C functions is which. Each name rests on an address
 * that the VM holds, or on a call that its source is known to make. The worker.
 */
#include "reading/probe/steps.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <string.h>

#include "base/os/file.h"
#include "base/text.h"
#include "base/util.h"
#include "reading/probe/helper_names.h"
#include "reading/unwind/cfi.h"
#include "reading/unwind/machine_code.h"
#include "reading/vm/interpreter.h"

static const struct vm *probed;
static const struct object *vm_object;
static uint64_t filters_at_require;

/** Changes when a seccomp filter is added to the process. */
static uint64_t
filters_hash(void)
{
	enum { STATUS_SIZE_MAX = 1 << 20 };
	struct buffer status = {0};
	struct error ignored;
	file_read("/proc/thread-self/status", STATUS_SIZE_MAX, &status,
		  &ignored);
	uint64_t hash = 0;
	for (const char *line = buffer_text(&status);
	     (line = strstr(line + (hash != 0), "\nSeccomp")) != NULL;)
		hash = hash_bytes(hash, line, strcspn(line + 1, "\n") + 1) | 1;
	buffer_destroy(&status);
	return hash;
}

struct cfi_function
helper_extent(uintptr_t pc)
{
	struct cfi_rule rule;
	struct cfi_function function = {0};
	if (pc >= vm_object->code_start && pc < vm_object->code_end)
		cfi_find(PEEK_BY_SYSCALL, vm_object->frame_index, pc, &rule,
			 &function);
	return function;
}

uintptr_t
helper_branch_target(uintptr_t instruction)
{
	uintptr_t target = code_branch_target(PEEK_BY_SYSCALL, instruction);
	return helper_extent(target).start == target ? target : 0;
}

/** `string.format` is lj_cf_string_format. */
static void
note_builtin(const struct vm *vm, uintptr_t function, const char *name)
{
	static const char *const spellings[][2] = {
		{"file:", "io_method_"},
		{"buffer:", "buffer_method_"},
		{"ffi.C.", "ffi_clib_"},
		{"ffi.__", "ffi_meta___"}};
	/* One in assembly has only a fallback in C, which several may share. */
	if (VM_GET(8, vm, function, function.id) <= VM_ID_C ||
	    interpreter_runs_builtin(vm, function))
		return;
	/* The one alias that may be listed ahead of its original. */
	if (strcmp(name, "buffer:tostring") == 0)
		return;
	const char *prefix = "";
	for (size_t i = 0; i < lengthof(spellings) && *prefix == '\0'; i++) {
		if (text_starts_with(name, spellings[i][0])) {
			prefix = spellings[i][1];
			name += strlen(spellings[i][0]);
		}
	}
	/* The iterator of gmatch goes by the name of its maker. */
	bool is_iterator = strcmp(name, "string.gmatch") == 0 &&
			   VM_GET(8, vm, function, function.upvalue_count) > 0;
	char symbol[64];
	snprintf(symbol, sizeof(symbol), "lj_cf_%s%s%s", prefix, name,
		 is_iterator ? "_aux" : "");
	for (char *dot; (dot = strchr(symbol, '.')) != NULL;)
		*dot = '_';
	uintptr_t entry = VM_GET(64, vm, function, function.c_entry);
	/* A second name is an alias, such as table.unpack. */
	if (helper_at(entry) == NULL)
		helper_define(entry, symbol);
}

/** It only chooses among three functions, by its block and its new size. */
static void
learn_allocator(lua_State *L)
{
	void *data;
	uintptr_t allocator = (uintptr_t)lua_getallocf(L, &data);
	uintptr_t targets[3];
	static const struct {
		const char *name;
		bool arguments[4];
	} cases[] = {{"lj_alloc_free", {true, true, true, false}},
		     {"lj_alloc_malloc", {true, false, false, true}},
		     {"lj_alloc_realloc", {true, true, true, true}}};
	for (size_t i = 0; i < lengthof(cases); i++) {
		targets[i] = code_tail_callee(PEEK_BY_SYSCALL, allocator,
					      helper_extent(allocator).end,
					      cases[i].arguments);
		/* A VM may be built to use the system's allocator. */
		if (targets[i] == 0 ||
		    helper_extent(targets[i]).start != targets[i])
			return;
	}
	helper_define(allocator, "lj_alloc_f");
	for (size_t i = 0; i < lengthof(cases); i++)
		helper_define(targets[i], cases[i].name);
}

static bool
calls(uintptr_t caller, uintptr_t callee)
{
	uintptr_t end = helper_extent(caller).end;
	for (uintptr_t at = caller; at < end && callee != 0; at++) {
		if (code_branch_target(PEEK_BY_SYSCALL, at) == callee)
			return true;
	}
	return false;
}

static uintptr_t
address_of(const char *name)
{
	uintptr_t address = helper_address(name);
	return address != 0 ? address : (uintptr_t)dlsym(RTLD_DEFAULT, name);
}

/**
 * The only function with no name that `caller` calls, and that itself calls
 * `callee`, if that is given. Were it inlined, no other would fit.
 */
static const struct link {
	const char *caller, *name, *callee;
} links[] = {
	{"lua_type", "index2adr", NULL},
	{"lj_strfmt_int", "lj_strfmt_wint", NULL},
	{"lj_strfmt_putfnum", "lj_strfmt_wfnum", NULL},
	{"lj_strscan_num", "lj_strscan_scan", NULL},
	{"lj_cf_string_match", "str_find_aux", NULL},
	{"lj_tab_newkey", "rehashtab", "lj_tab_resize"},
	{"lj_tab_newkey", "lj_tab_set", "lj_tab_newkey"},
	{"lj_cf_table_sort", "auxsort", "auxsort"},
	{"auxsort", "sort_comp", "lua_lessthan"},
	{"match", "max_expand", "match"},
};

static void
learn_link(const struct link *link)
{
	uintptr_t caller = address_of(link->caller), found = 0;
	uintptr_t end = helper_extent(caller).end;
	for (uintptr_t at = caller; at < end; at++) {
		uintptr_t target = helper_branch_target(at);
		if (target == 0 || target == caller || target == found ||
		    helper_at(target) != NULL)
			continue;
		if (link->callee != NULL &&
		    !calls(target, strcmp(link->callee, link->name) == 0
					   ? target
					   : address_of(link->callee)))
			continue;
		if (found != 0)
			return;
		found = target;
	}
	helper_define(found, link->name);
}

static int
learn_in_vm(lua_State *L)
{
	struct vm vm = *probed;
	vm.mode = PEEK_BY_SYSCALL;
	vm.global = VM_REF(&vm, (uintptr_t)L, coroutine.global);
	luaL_openlibs(L);
	builtins_visit(L, &vm, note_builtin);
	learn_allocator(L);
	/* A filter that has come since might kill for executable memory. */
	if (vm.layout.traces != 0 && filters_hash() == filters_at_require &&
	    may_compile())
		helpers_learn_from_traces(L, &vm);
	helpers_learn_from_stacks(L, &vm);
	for (size_t i = 0; i < lengthof(links); i++)
		learn_link(&links[i]);
	return 0;
}

static bool
learn(void)
{
	lua_State *L = luaL_newstate();
	if (L == NULL)
		return false;
	int status = lua_cpcall(L, learn_in_vm, NULL);
	lua_close(L);
	return status != LUA_ERRMEM;
}

void
helpers_prepare(const struct vm *vm, const struct object *object)
{
	probed = vm;
	vm_object = object;
	filters_at_require = filters_hash();
	helper_names_offer(object, learn);
}
