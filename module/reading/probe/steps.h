/* The parts of the probe that have files of their own. */
#pragma once

#include <lua.h>

#include "reading/unwind/cfi.h"
#include "reading/unwind/object.h"
#include "reading/vm/layout.h"

/** Returns NULL, or the reason for which it has failed. */
const char *
probe_state(lua_State *scratch, struct vm *vm);

/** Compiling without executable memory kills the process, pcall or not. */
bool
may_compile(void);

/** Readies helper_name(), which does the work. Both arguments must stay. */
void
helpers_prepare(const struct vm *vm, const struct object *object);

/** The function of the VM's object around `pc`, or zeroes. */
struct cfi_function
helper_extent(uintptr_t pc);

/** The function of that object which a call or jump enters, or 0. */
uintptr_t
helper_branch_target(uintptr_t instruction);

/* The rest raise Lua errors in the scratch VM. */

typedef void
builtin_visitor(const struct vm *vm, uintptr_t function, const char *name);

/** A function with several names comes under its usual one first. */
void
builtins_visit(lua_State *scratch, const struct vm *vm, builtin_visitor *visit);

void
helpers_learn_from_traces(lua_State *scratch, const struct vm *vm);

void
helpers_learn_from_stacks(lua_State *scratch, const struct vm *vm);

/** Finds the functions that traces call to allocate. A miss is no failure. */
void
probe_helpers(lua_State *scratch, struct vm *vm);

/** Finds the roots of the heap, and its size. A miss is no failure. */
void
probe_heap(lua_State *scratch, struct vm *vm);
