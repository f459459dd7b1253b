/* Gathers the names that the program has itself. In a copy of the process. */
#include "sources/retained/keys.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

/* A token may be written into the code, too, so these limits are narrow. */
enum { NAME_LENGTH_MAX = 48, NAME_NUMBERS_MAX = 2, NAME_HUMPS_MAX = 4 };

static bool
is_between(char letter, char first, char last)
{
	return letter >= first && letter <= last;
}

static bool
looks_like_name(const struct vm *vm, uintptr_t string, int numbers_max)
{
	char text[NAME_LENGTH_MAX + 1];
	size_t length = peek_string(
		vm->mode, text, string + vm->layout.string_bytes, sizeof(text));
	if (length == 0 ||
	    length != peek32(vm->mode, string + vm->layout.string_length) ||
	    is_between(text[0], '0', '9'))
		return false;
	int numbers = 0, humps = 0;
	for (size_t i = 0; i < length; i++) {
		if (is_between(text[i], '0', '9'))
			numbers += !is_between(text[i + 1], '0', '9');
		else if (is_between(text[i], 'A', 'Z'))
			humps += i > 0 && is_between(text[i - 1], 'a', 'z');
		else if (!is_between(text[i], 'a', 'z') &&
			 strchr("_./-", text[i]) == NULL)
			return false;
	}
	return numbers <= numbers_max && humps <= NAME_HUMPS_MAX;
}

/** Strings are interned, so an address stands for a text. */
static void
add(struct search *search, uintptr_t string, bool is_module)
{
	if (!vm_is(search->vm, string, VM_STRING) ||
	    !looks_like_name(search->vm, string,
			     is_module ? NAME_LENGTH_MAX : NAME_NUMBERS_MAX))
		return;
	uint32_t row = table_intern(&search->keys, &string);
	search->failed |= row == 0;
	if (row != 0)
		((struct named_key *)table_row(&search->keys, row))
			->is_module |= is_module;
}

void
keys_add_constant(struct search *search, uintptr_t object)
{
	add(search, object, false);
}

void
keys_add_module(struct search *search, uintptr_t string)
{
	add(search, string, true);
}

uintptr_t
keys_find(const struct search *search, uint64_t key)
{
	uintptr_t string = vm_value_object(search->vm, key, VM_STRING);
	return string != 0 && table_find(&search->keys, &string) != 0
		       ? string + search->vm->layout.string_bytes
		       : 0;
}

/** Whether it came from a file, or from the host's configuration. */
static bool
is_program(const struct search *search, uintptr_t proto, uintptr_t name)
{
	struct function_origin origin;
	proto_origin(search->vm, proto, &origin);
	const char *chunk = origin.chunk;
	/* A file may have gone since, or the working directory changed. */
	if (*chunk == '@')
		return text_ends_with(chunk, ".lua") ||
		       text_starts_with(chunk, "@builtin/") ||
		       access(chunk + 1, F_OK) == 0;
	if (*chunk == '=')
		return strstr(chunk, "_by_lua") != NULL ||
		       strcmp(chunk, "=(command line)") == 0 ||
		       strcmp(chunk, "=stdin") == 0;
	/* Bytecode that is linked into the host has its module's name. */
	uint32_t row = table_find(&search->keys, &name);
	return row != 0 &&
	       ((const struct named_key *)table_row(&search->keys, row))
		       ->is_module;
}

/** A file such as `return {...}` calls nothing, and defines no function. */
static bool
is_data_file(const struct vm *vm, uintptr_t proto)
{
	if (VM_GET(32, vm, proto, proto.first_line) != 0)
		return false;
	uint32_t size = MIN(VM_GET(32, vm, proto, proto.code_size),
			    VM_GET(32, vm, proto, proto.total_size));
	for (size_t i = 1; i <= size; i++) {
		struct instruction at = vm_instruction_before(
			vm, proto_code(vm, proto) + i * VM_INSTRUCTION);
		if (at.op == OP_NEW_FUNCTION || instruction_is_call(at))
			return false;
	}
	return true;
}

bool
keys_trust(struct search *search, uintptr_t proto)
{
	uintptr_t name = VM_REF(search->vm, proto, proto.chunk);
	if (name != search->judged.chunk) {
		search->judged.chunk = name;
		search->judged.is_program = is_program(search, proto, name);
	}
	return search->judged.is_program && !is_data_file(search->vm, proto);
}
