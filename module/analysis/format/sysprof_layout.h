/*
 * The bytes of a sysprof file, for its writer and its reader. U is an
 * unsigned LEB128 number, and S a U size followed by that many bytes.
 *
 *   file    SYMBOLS_MAGIC symbol... END EVENTS_MAGIC event... END
 *   symbol  SYMBOL_LUA U prototype S chunk U line
 *         | SYMBOL_HOST U address S name
 *         | SYMBOL_TRACE U trace U prototype U line
 *   event   state [lua] host
 *         | VM_TRACE U trace U prototype U line
 *         | a symbol, with LATE_SYMBOL added to its tag
 *   lua     innermost first, then END: FRAME_LUA U prototype U line
 *         | FRAME_C U address | FRAME_BUILTIN U id
 *   host    U addresses, innermost first, then 0
 */
#pragma once

#include "base/text.h"
#include "reading/vm/state.h"

#define SYSPROF_SYMBOLS_MAGIC "ljs\3\0\0\0"
#define SYSPROF_EVENTS_MAGIC "ljp\2\0\0\0"

enum { SYSPROF_MAGIC_SIZE = 7, SYSPROF_LATE_SYMBOL = 10, SYSPROF_END = 0x80 };
enum { SYSPROF_SYMBOL_LUA, SYSPROF_SYMBOL_HOST, SYSPROF_SYMBOL_TRACE };
enum { SYSPROF_FRAME_LUA = 1, SYSPROF_FRAME_C, SYSPROF_FRAME_BUILTIN };

static inline bool
sysprof_has_lua_stack(enum vm_state state)
{
	return state == VM_LFUNC || state == VM_FFUNC || state == VM_CFUNC;
}

/** Whether a host function is one by which C enters the VM. */
static inline bool
sysprof_is_entry(const char *name)
{
	return text_starts_with(name, "lua_call") ||
	       text_starts_with(name, "lua_pcall") ||
	       text_starts_with(name, "lua_cpcall");
}

/*
 * What follows holds for our own files only. Tarantool's parser prints the Lua
 * stack after each entry function, so they have just one, the anchor, and a
 * space before the names of the real ones. The anchor is their first symbol.
 * An address within it holds what the state byte cannot: `trace << 4 | state`.
 * The low bits of a prototype's id are its `enum function_kind`.
 */
#define SYSPROF_ANCHOR_NAME "lua_call[ljprof]"
#define SYSPROF_ANCHOR_ADDRESS (UINT64_C(1) << 40)
/** Stands between the name and the file of a Lua function. */
#define SYSPROF_FILE_MARK " @"

enum { SYSPROF_STATE_BITS = 4, SYSPROF_KIND_BITS = 3 };
