/* Loads libdw on first need. Any ordinary thread. */
#include "session/symbols/libdw.h"

#include "base/util.h"

struct libdw libdw;

#define NEEDED(name) {#name, &libdw.name, false},
#define OPTIONAL(name) {#name, &libdw.name, true},
#define ZSTD_FUNCTIONS(X)                                                      \
	X(ZSTD_estimateDCtxSize) X(ZSTD_initStaticDCtx) X(ZSTD_decompressDCtx)

int
libdw_load(struct error *error)
{
	static const struct library_function functions[] = {
		LIBDW_FUNCTIONS(NEEDED) ZSTD_FUNCTIONS(OPTIONAL)};
	static struct library library = {.name = "dw.so.1",
					 .purpose = "names native code",
					 .functions = functions,
					 .function_count = lengthof(functions)};
	return library_load(&library, error);
}
