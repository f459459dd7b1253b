/*
 * Works out, from a caller's bytecode and variables, what it calls. A frame
 * does not record its name, nor that a tail call has replaced its function, so
 * a name counts only where the value behind it is the function that runs.
 * Signal-safe.
 */
#pragma once

#include "reading/vm/frames.h"
#include "reading/vm/layout.h"

struct callee {
	/** 0 if it cannot be worked out. */
	uintptr_t function;
	/** The address of the variable's or field's name, or 0. */
	uintptr_t name;
	bool is_field;
};

struct callee
call_site_callee(const struct vm *vm, const struct lua_frame *caller);

/** False if it has none, or if that is a key written in hidden source. */
bool
callee_copy_name(const struct vm *vm, const struct lua_frame *caller,
		 struct callee callee, char *name, size_t size);

/**
 * The name by which its caller knows a Lua frame, if the caller is there. A
 * main chunk with hidden source is named by the place that loaded it.
 */
bool
stack_frame_name(const struct vm *vm, const struct lua_frame *frame,
		 char name[FUNCTION_NAME_MAX]);

/** A client has called this name, so it is a procedure's. */
void
global_name_note_call(const char *name);

/**
 * Writes `name`, or a `table.name` that has been noted, if a bounded search of
 * `globals` finds the function, which may be 0. Otherwise writes the
 * prototype's `file:line`.
 */
void
global_name_or_place(const struct vm *vm, uintptr_t globals, uintptr_t function,
		     uintptr_t proto, char *name, size_t size);
