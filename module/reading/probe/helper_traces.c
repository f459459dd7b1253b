/*
 * Names the helpers that compiled code calls. jit.util.ircalladdr() lists them
 * with no names, so we compile an expression and see which it takes. The
 * worker.
 */
#include "reading/probe/steps.h"

#include <lauxlib.h>

#include "base/util.h"
#include "reading/probe/helper_names.h"
#include "reading/vm/trace.h"

enum { LISTED_MAX = 256, NAMES_MAX = 2 };

/** Each with the helpers that none before it calls, in the list's order. */
static const struct trial {
	const char *statement, *names[NAMES_MAX];
} trials[] = {
	{"kept = {}", {"lj_tab_new1", "lj_gc_step_jit"}},
	{"kept = {1}", {"lj_tab_dup"}},
	{"t[i + 0.5] = i", {"lj_tab_newkey"}},
	{"kept = #t", {"lj_tab_len"}},
	{"list[#list + 1] = i", {"lj_tab_len_hint"}},
	{"kept = new(i, 0)", {"lj_tab_new_ah"}},
	{"clear(t)", {"lj_tab_clear"}},
	{"kept = s:sub(2)", {"lj_str_new"}},
	{"kept = s < digits", {"lj_str_cmp"}},
	{"kept = s:find(digits, 1, true)", {"lj_str_find"}},
	{"kept = tonumber(digits)", {"lj_strscan_num"}},
	{"kept = tostring(i)", {"lj_strfmt_int"}},
	{"kept = tostring(i + 0.5)", {"lj_strfmt_num"}},
	{"kept = s .. digits", {"lj_buf_putstr", "lj_buf_tostr"}},
	{"kept = s .. i", {"lj_strfmt_putint"}},
	{"kept = s .. i + 0.5", {"lj_strfmt_putnum"}},
	{"kept = s .. ','", {"lj_buf_putchar"}},
	{"kept = s:upper()", {"lj_buf_putstr_upper"}},
	{"kept = s:lower()", {"lj_buf_putstr_lower"}},
	{"kept = s:reverse()", {"lj_buf_putstr_reverse"}},
	{"kept = s:rep(i)", {"lj_buf_putstr_rep"}},
	{"kept = table.concat(t)", {"lj_buf_puttab"}},
	{"kept = ('%q'):format(s)", {"lj_strfmt_putquoted"}},
	{"kept = ('%9s'):format(s)", {"lj_strfmt_putfstr"}},
	{"kept = ('%.2f'):format(i + 0.5)", {"lj_strfmt_putfnum"}},
	{"kept = ('%5d'):format(i + 0.5)", {"lj_strfmt_putfnum_int"}},
	{"kept = ('%x'):format(i + 0.5)", {"lj_strfmt_putfnum_uint"}},
	{"kept = bit.tohex(i)", {"lj_strfmt_putfxint"}},
	{"kept = 1LL + i", {"lj_mem_newgco"}},
};

static const char set_up[] =
	"jit.on()\n"
	"jit.opt.start('hotloop=1')\n"
	"collectgarbage('stop')\n"
	"new, clear = require('table.new'), require('table.clear')\n"
	"return require('jit.util').ircalladdr\n";

/** Only the low halves, which is all that some builds give. */
struct listed {
	uint32_t count, addresses[LISTED_MAX];
};

static void
compile(lua_State *L, const char *statement)
{
	const char *source = lua_pushfstring(
		L,
		"jit.flush()\n"
		"local s, digits, t, list = 'text', '12', {}, new(99, 0)\n"
		"for i = 1, 8 do %s end",
		statement);
	if (luaL_loadstring(L, source) == 0)
		lua_call(L, 0, 0);
	else
		lua_pop(L, 1);
	lua_pop(L, 1);
}

static void
run_trial(lua_State *L, const struct vm *vm, const struct listed *listed,
	  const struct trial *trial)
{
	compile(L, trial->statement);
	uintptr_t trace = trace_by_number(vm, 1);
	uintptr_t code = VM_GET(64, vm, trace, trace.code),
		  end = code + VM_GET(32, vm, trace, trace.code_size);
	uintptr_t called[LISTED_MAX] = {0}, found[NAMES_MAX] = {0};
	for (; code < end; code++) {
		uintptr_t target = helper_branch_target(code);
		for (uint32_t i = 0; target != 0 && i < listed->count; i++) {
			if (listed->addresses[i] == (uint32_t)target &&
			    helper_at(target) == NULL)
				called[i] = target;
		}
	}
	int count = 0, expected = trial->names[1] != NULL ? 2 : 1;
	for (uint32_t i = 0; i < listed->count; i++) {
		if (called[i] != 0 && count++ < NAMES_MAX)
			found[count - 1] = called[i];
	}
	for (int i = 0; count == expected && i < count; i++)
		helper_define(found[i], trial->names[i]);
}

void
helpers_learn_from_traces(lua_State *scratch, const struct vm *vm)
{
	if (luaL_loadstring(scratch, set_up) != 0)
		lua_error(scratch);
	lua_call(scratch, 0, 1);
	struct listed listed = {0};
	for (; listed.count < LISTED_MAX; listed.count++) {
		lua_pushvalue(scratch, -1);
		lua_pushinteger(scratch, listed.count);
		lua_call(scratch, 1, 1);
		if (lua_isnil(scratch, -1))
			break;
		listed.addresses[listed.count] =
			(int64_t)lua_tonumber(scratch, -1);
		lua_pop(scratch, 1);
	}
	for (size_t i = 0; i < lengthof(trials); i++)
		run_trial(scratch, vm, &listed, &trials[i]);
}
