/*
 * Prints the stack when the host crashes, or gets a signal of the user's
 * choice.
 */
#pragma once

#include "base/options.h"
#include "session/sampler/target.h"

/** Takes the options of ljprof.on_crash(). Calls add up. The VM's thread. */
int
crash_report_enable(lua_State *vm, struct options options, struct error *error);

/** Reports have native frames only once this VM is gone. */
void
crash_report_forget(const lua_State *vm);
