/*
 * Puts reasons into words. The host's jit.vmdef is never asked: it may be
 * missing, or belong to another build. Any thread.
 */
#include "sources/jit/reasons.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "reading/vm/chunk_name.h"

/** The common ones are as `luajit -jv` has them, so that a search finds them.
 */
static const char *const texts[REASON_FLUSH + FLUSH_CAUSE_COUNT] = {
	"an error or a hook interrupted recording",
	"trace too short",
	"trace too long",
	"trace too deep",
	"too many snapshots",
	"reaches blacklisted code",
	"recording has to be repeated",
	"NYI: bytecode",
	"the loop ends while it is recorded",
	"the loop has an inner loop",
	"loop unroll limit reached",
	"an argument has a type that is not compiled",
	"JIT compilation disabled for function",
	"call unroll limit reached",
	"recursion unwinds while it is recorded",
	"NYI: this use of",
	"NYI: return to lower frame",
	"a table key is nil or NaN",
	"a metamethod is missing",
	"a chain of __index or __newindex is too long",
	"NYI: a table that is part array and part sparse",
	"a C symbol has not been resolved yet",
	"NYI: unsupported C type conversion",
	"NYI: unsupported C function type",
	"a guard can never hold",
	"too many values change in the loop",
	"persistent type instability",
	"machine code cannot be allocated",
	"the machine code is too long",
	"the area for machine code is full",
	"too many values are live at once",
	"registers cannot be allocated",
	"NYI: an instruction cannot be assembled",
	"NYI: the loop exchanges too many values",
	"NYI: the side trace inherits too many values",
	[REASON_FOREIGN] = "trace error",
	[REASON_UNKNOWN] = "unknown: blacklisted before it was recorded",
	[REASON_STITCH] = "NYI:",
	[REASON_NO_SIDE_TRACE] = "no more side traces (maxside or tryside)",
	[REASON_RETURN_TO_OFF] = "returns to a function under jit.off()",
	[REASON_FLUSH + FLUSH_AT_MAXTRACE] = "traces are flushed at maxtrace",
	[REASON_FLUSH + FLUSH_AT_MAXMCODE] = "traces are flushed at maxmcode",
	[REASON_FLUSH + FLUSH_WITHOUT_MEMORY] =
		"machine code cannot be allocated",
	[REASON_FLUSH + FLUSH_BY_CALL] = "traces are flushed by jit.flush()",
};

/** The advice follows the place, as in "Line 42 creates a closure." */
struct explanation {
	const char *name, *advice;
};

#define ADVICE_ON_PAIRS                                                        \
	"iterates with pairs() or next(), which this LuaJIT does not compile " \
	"there. Keep the keys in an array, and loop over that."

static const struct explanation bytecodes[] = {
	[OP_CLOSE_UPVALUES] = {"UCLO",
			       "ends the scope of a local that a closure may "
			       "capture. Define that function outside the "
			       "loop, and pass it the value."},
	[OP_NEW_FUNCTION] = {"FNEW", "creates a closure. Define that function "
				     "outside the loop."},
	[OP_CALL_NEXT] = {"ITERN", ADVICE_ON_PAIRS},
	[OP_VARARG] = {"VARG", "expands ... in a loop of the vararg function "
			       "itself. Copy the arguments to locals or to a "
			       "table before the loop."},
	[OP_CHECK_NEXT] = {"ISNEXT", ADVICE_ON_PAIRS},
};

static const char *const advice_by_reason[REASON_FLUSH] = {
	[REASON_TOO_LONG] = "is where the trace gets too long. Split the loop "
			    "into several shorter ones.",
	[REASON_SNAPSHOTS] = "is where the trace has passed too many branches. "
			     "Split the loop into several shorter ones.",
	[REASON_OFF] = "begins a function for which jit.off() was called. "
		       "Remove that call, unless it works around a fault.",
	[REASON_C_CONVERSION] =
		"initializes or converts C data in a way that is not "
		"compiled. Create the object once, and assign its fields.",
	[REASON_C_CALL] = "calls a C function whose type is not compiled, "
			  "such as one that takes or returns a struct. Use one "
			  "with only numbers and pointers.",
	[REASON_UNSTABLE_TYPE] =
		"is in a loop whose variables change type from one turn to the "
		"next. Keep each variable to one type.",
};

#define ADVICE_ON_BUILTIN                                                      \
	"calls a built-in that is not compiled, at least with these "          \
	"arguments. Move the call out of the loop, or use compiled ones such " \
	"as string.byte, string.sub and a plain string.find."
#define ADVICE_ON_C_FUNCTION                                                   \
	"calls a C function through the Lua API, where a trace has to stop. "  \
	"Move the call out of the loop, or make it through the FFI."
#define ADVICE_ON_SWITCH                                                       \
	"switches coroutines, where a trace has to stop. Do more work "        \
	"between switches."
#define ADVICE_OTHERWISE                                                       \
	"is where the compiler gives up. Move it out of the loop, or write "   \
	"it another way."
#define ADVICE_TO_RETRY                                                        \
	"To see where it fails, let the compiler try again: call jit.on() "    \
	"with this function, or ask /profile/jit/retry."

bool
reason_is_minor(unsigned reason)
{
	switch (reason) {
	case REASON_INTERRUPTED:
	case REASON_BLACKLISTED:
	case REASON_RETRY:
	case REASON_LEFT_LOOP:
	case REASON_INNER_LOOP:
	case REASON_DOWN_RECURSION:
	case REASON_NO_MCODE:
	case REASON_RETURN_TO_OFF:
		return true;
	default:
		return false;
	}
}

const char *
flush_advice(enum flush_cause cause)
{
	static const char *const advice[FLUSH_CAUSE_COUNT] = {
		"Raise the limit, as in jit.opt.start('maxtrace=8000').",
		"Raise the limit, as in jit.opt.start('maxmcode=40960').",
		("Give the process more address space, or ask for smaller "
		 "areas, as in jit.opt.start('sizemcode=64')."),
		"Remove the calls of jit.flush()."};
	return advice[cause];
}

/** Its name is what follows the reason's text, or "". */
static struct explanation
explain(const struct cause *cause, char *scratch, size_t size)
{
	unsigned reason = cause->reason, detail = cause->detail;
	if (reason == REASON_BYTECODE && detail < lengthof(bytecodes) &&
	    bytecodes[detail].name != NULL)
		return bytecodes[detail];
	const char *advice =
		reason < REASON_FLUSH ? advice_by_reason[reason] : NULL;
	*scratch = '\0';
	if (reason == REASON_STITCH && detail == VM_ID_C) {
		snprintf(scratch, size, "C function%s%s",
			 cause->callee[0] != '\0' ? " " : "", cause->callee);
		/* nginx has C functions of its own for these. */
		bool is_switch = strcmp(cause->callee, "yield") == 0 ||
				 strcmp(cause->callee, "resume") == 0;
		advice = is_switch ? ADVICE_ON_SWITCH : ADVICE_ON_C_FUNCTION;
	} else if (reason == REASON_STITCH ||
		   reason == REASON_BUILTIN_VARIANT) {
		const char *name = lua_builtin_label(detail);
		snprintf(scratch, size, "built-in %s", name);
		if (reason == REASON_STITCH)
			advice = text_starts_with(name, "coroutine.")
					 ? ADVICE_ON_SWITCH
					 : ADVICE_ON_BUILTIN;
	} else if (detail != 0 &&
		   (reason == REASON_BYTECODE || reason == REASON_FOREIGN)) {
		snprintf(scratch, size, "%u", detail);
	}
	return (struct explanation){scratch,
				    advice != NULL ? advice : ADVICE_OTHERWISE};
}

void
reason_explain(const struct cause *cause, struct jit_site *site)
{
	char scratch[sizeof("C function ") + FUNCTION_NAME_MAX];
	struct explanation is = explain(cause, scratch, sizeof(scratch));
	snprintf(site->reason, sizeof(site->reason), "%s%s%s",
		 texts[cause->reason], *is.name != '\0' ? " " : "", is.name);
	char *advice = site->advice;
	size_t size = sizeof(site->advice);
	const char *doubt = cause->is_inferred ? ", the likely cause," : "";
	if (cause->reason >= REASON_FLUSH)
		snprintf(advice, size,
			 "The share covers all code that is compiled again and "
			 "again, of which this costs most. %s",
			 flush_advice(cause->reason - REASON_FLUSH));
	else if (site->at_file[0] == '\0')
		snprintf(advice, size, ADVICE_TO_RETRY);
	else if (strcmp(site->at_file, site->file) == 0)
		snprintf(advice, size, "Line %u%s %s", site->at_line, doubt,
			 is.advice);
	else
		snprintf(advice, size, "Line %u of %.100s%s %s", site->at_line,
			 text_basename(site->at_file), doubt, is.advice);
}
