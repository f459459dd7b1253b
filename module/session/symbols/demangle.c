/* Demangles with the C++ runtime, loaded on first need. Any ordinary thread. */
#include "session/symbols/demangle.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/os/fork.h"
#include "base/os/library.h"
#include "base/text.h"
#include "base/util.h"

typedef char *
demangler(const char *name, char *buffer, size_t *size, int *status);

enum { DEMANGLER_OUT_OF_MEMORY = -1 };

static demangler *
demangler_find(int *shortage)
{
	static const char name[] = "__cxa_demangle";
	static void *_Atomic found;
	static _Atomic bool is_sought;
	if (!is_sought) {
		fork_enter_loader();
		void *function = dlsym(RTLD_DEFAULT, name);
		void *runtime = function == NULL
					? dlopen("libstdc++.so.6", RTLD_LAZY)
					: NULL;
		if (runtime != NULL)
			function = dlsym(runtime, name);
		fork_leave_loader();
		int code = function == NULL ? library_shortage() : 0;
		if (code != 0)
			*shortage = code;
		found = function;
		is_sought = code == 0;
	}

	return (demangler *)found;
}

static bool
is_clone_suffix(const char *text)
{
	static const char *const suffixes[] = {
		".cold", ".constprop", ".isra",   ".llvm",
		".part", ".lto_priv",  ".__uniq", ".localalias"};
	for (size_t i = 0; *text == '.' && i < lengthof(suffixes); i++) {
		/* The set takes in its own NUL, for the end of the name. */
		if (text_starts_with(text, suffixes[i]) &&
		    strchr(".@", text[strlen(suffixes[i])]) != NULL)
			return true;
	}
	return false;
}

void
demangle_append(struct buffer *out, const char *symbol, int *shortage)
{
	static const char glibc_internal[] = "__GI_";
	if (text_starts_with(symbol, glibc_internal))
		symbol += sizeof(glibc_internal) - 1;
	size_t start = out->size, length = 0;
	while (symbol[length] != '\0' && symbol[length] != '@' &&
	       !is_clone_suffix(symbol + length))
		length++;
	buffer_append(out, symbol, length);
	demangler *demangle = text_starts_with(symbol, "_Z")
				      ? demangler_find(shortage)
				      : NULL;
	if (demangle == NULL || out->failed)
		return;
	int status = 0;
	char *name = demangle(out->data + start, NULL, NULL, &status);
	if (name != NULL) {
		buffer_truncate(out, start);
		buffer_puts(out, name);
	} else if (status == DEMANGLER_OUT_OF_MEMORY) {
		out->failed = true;
	}
	free(name);
}
