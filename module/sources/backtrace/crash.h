/* Prints the stack at a crash of the host, or at a chosen signal. */
#pragma once

#include "base/options.h"
#include "session/sampler/target.h"

/** Takes the options of ljprof.on_crash(). Calls add up. The VM's thread. */
int
crash_report_enable(lua_State *vm, struct options options, struct error *error);

/** Reports have native frames only once this VM is gone. */
void
crash_report_forget(const lua_State *vm);
