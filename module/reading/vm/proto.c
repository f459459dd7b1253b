/* Reads function prototypes. Signal-safe. */
#include "reading/vm/proto.h"

#include <string.h>

#include "base/util.h"

enum {
	CODE_SCAN_MAX = 1 << 14,
	NAME_SCAN_MAX = 1 << 14,
	HASHED_CODE_MAX = 256,
	HASHED_CONSTANTS_MAX = 16,
	/* Smaller first bytes stand for the hidden variables of loops. */
	FIRST_NAME_BYTE = 7,
};

uintptr_t
proto_at(const struct vm *vm, uintptr_t pc)
{
	uintptr_t at = pc;
	for (int i = 0; i < CODE_SCAN_MAX; i++) {
		at -= VM_INSTRUCTION;
		uint32_t word = peek32(vm->mode, at);
		if (word == 0)
			break;
		unsigned header = (word & 0xff) - vm->layout.opcode_function;
		uintptr_t proto = at - vm->layout.shape.proto.size;
		if (header < OP_LUA_HEADER_COUNT &&
		    vm_is(vm, proto, VM_PROTO) && proto_contains(vm, proto, pc))
			return proto;
	}
	return 0;
}

uint64_t
vm_string_hash(const struct vm *vm, uintptr_t string)
{
	uint32_t length = peek32(vm->mode, string + vm->layout.string_length);
	uintptr_t bytes = string + vm->layout.string_bytes;
	uint64_t hash = length;
	size_t at = 0;
	/* Strings are padded with zeroes to a multiple of four. */
	for (; at + 8 <= MIN(length, CHUNK_NAME_MAX); at += 8)
		hash = hash_mix(hash, peek64(vm->mode, bytes + at));
	for (; at < MIN(length, CHUNK_NAME_MAX); at += 4)
		hash = hash_mix(hash, peek32(vm->mode, bytes + at));
	if (length > CHUNK_NAME_MAX) {
		for (at = length - 64; at < length; at += 8)
			hash = hash_mix(hash, peek64(vm->mode, bytes + at));
	}
	return hash;
}

uint32_t
proto_fingerprint(const struct vm *vm, uintptr_t proto)
{
	uint32_t size = VM_GET(32, vm, proto, proto.code_size);
	uint64_t hash = hash_mix(size, VM_GET(32, vm, proto, proto.line_count));
	for (size_t i = 0; i < MIN(size, HASHED_CODE_MAX); i++) {
		uint32_t word = peek32(vm->mode, proto_code(vm, proto) +
							 i * VM_INSTRUCTION);
		/* The compiler patches loops, returns and headers. */
		hash = hash_mix(hash,
				(uint8_t)word < OP_CALL_ITERATOR ? word : 0);
	}
	size = VM_GET(8, vm, proto, proto.upvalue_count);
	uintptr_t at = VM_REF(vm, proto, proto.upvalues);
	for (size_t i = 0; i < MIN(size, HASHED_CONSTANTS_MAX); i++)
		hash = hash_mix(hash,
				peek16(vm->mode, at + i * sizeof(uint16_t)));
	size = VM_GET(32, vm, proto, proto.number_count);
	at = VM_REF(vm, proto, proto.constants);
	for (size_t i = 0; i < MIN(size, HASHED_CONSTANTS_MAX); i++)
		hash = hash_mix(hash, peek64(vm->mode, at + i * VM_SLOT));
	size = VM_GET(32, vm, proto, proto.object_count);
	for (size_t i = 0; i < MIN(size, HASHED_CONSTANTS_MAX); i++) {
		at = proto_constant(vm, proto, i);
		if (vm_is(vm, at, VM_STRING))
			hash = hash_mix(hash, vm_string_hash(vm, at));
	}
	return MAX((uint32_t)hash, 1);
}

uintptr_t
proto_constant(const struct vm *vm, uintptr_t proto, unsigned index)
{
	return vm_reference(vm,
			    VM_REF(vm, proto, proto.constants) -
				    (index + 1UL) * vm->layout.shape.reference);
}

static uintptr_t
skip_name(const struct vm *vm, uintptr_t at, uintptr_t end)
{
	while (at < end && peek8(vm->mode, at) != 0)
		at++;
	return at + 1;
}

static uint32_t
read_varint(const struct vm *vm, uintptr_t *at)
{
	uint32_t value = 0;
	for (int shift = 0; shift < 32; shift += 7) {
		uint8_t byte = peek8(vm->mode, (*at)++);
		value |= (uint32_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

uintptr_t
proto_upvalue_name(const struct vm *vm, uintptr_t proto, unsigned index)
{
	uintptr_t name = VM_REF(vm, proto, proto.upvalue_names);
	if (name == 0)
		return 0;
	for (uintptr_t end = name + NAME_SCAN_MAX; index > 0; index--)
		name = skip_name(vm, name, end);
	return name;
}

uintptr_t
proto_variable_name(const struct vm *vm, uintptr_t proto, uintptr_t pc,
		    unsigned slot, bool *is_parameter)
{
	size_t position = (pc - proto_code(vm, proto)) / VM_INSTRUCTION - 1;
	uintptr_t at = VM_REF(vm, proto, proto.variables);
	uintptr_t end = at + NAME_SCAN_MAX;
	size_t start = 0;
	/* Each variable is a name, a step to its start, and its extent. */
	for (uint8_t first; at < end && (first = peek8(vm->mode, at)) != 0;) {
		uintptr_t name = first >= FIRST_NAME_BYTE ? at : 0;
		at = name != 0 ? skip_name(vm, at, end) : at + 1;
		start += read_varint(vm, &at);
		size_t extent = read_varint(vm, &at);
		if (start > position)
			break;
		*is_parameter = start == 0;
		if (position < start + extent && slot-- == 0)
			return name;
	}
	return 0;
}

uintptr_t
proto_local_name(const struct vm *vm, uintptr_t proto, uintptr_t pc,
		 unsigned slot)
{
	bool is_parameter = false;
	uintptr_t name =
		proto_variable_name(vm, proto, pc, slot, &is_parameter);
	return is_parameter ? 0 : name;
}

uint16_t
variable_hash(const char *name, size_t size)
{
	uint16_t hash = hash_bytes(0, name, MIN(size, FUNCTION_NAME_MAX - 1));
	return MAX(hash, 1);
}

/** The first parameters and locals, but for `self`, which may be implicit. */
static void
hash_variables(const struct vm *vm, uintptr_t proto,
	       uint16_t hashes[ORIGIN_VARIABLES])
{
	uintptr_t at = VM_REF(vm, proto, proto.variables);
	uintptr_t end = at + NAME_SCAN_MAX;
	int count = 0;
	for (uint8_t first; count < ORIGIN_VARIABLES && at < end &&
			    (first = peek8(vm->mode, at)) != 0;) {
		char name[FUNCTION_NAME_MAX];
		if (first >= FIRST_NAME_BYTE) {
			size_t size =
				peek_string(vm->mode, name, at, sizeof(name));
			if (strcmp(name, "self") != 0)
				hashes[count++] = variable_hash(name, size);
		}
		at = first >= FIRST_NAME_BYTE ? skip_name(vm, at, end) : at + 1;
		read_varint(vm, &at);
		read_varint(vm, &at);
	}
	while (count < ORIGIN_VARIABLES)
		hashes[count++] = 0;
}

void
chunk_note_length(char chunk[CHUNK_NAME_MAX], size_t length)
{
	if (length < CHUNK_NAME_MAX || *chunk == '@' || *chunk == '=')
		return;
	for (char *at = chunk + CHUNK_NAME_MAX - 1; length > 0; length /= 10)
		*--at = (char)('0' + length % 10);
}

void
proto_origin(const struct vm *vm, uintptr_t proto,
	     struct function_origin *origin)
{
	origin->first_line = VM_GET(32, vm, proto, proto.first_line);
	origin->line_count = VM_GET(32, vm, proto, proto.line_count);
	origin->fingerprint = 0;
	origin->address = proto;
	hash_variables(vm, proto, origin->variables);
	uintptr_t chunk = VM_REF(vm, proto, proto.chunk);
	uintptr_t bytes = chunk + vm->layout.string_bytes;
	uint32_t length = peek32(vm->mode, chunk + vm->layout.string_length);
	char *to = origin->chunk;
	if (length >= CHUNK_NAME_MAX && peek8(vm->mode, bytes) == '@') {
		/* The end of a path is what tells files apart. */
		for (const char *lead = "@..."; *lead != '\0'; lead++)
			*to++ = *lead;
		bytes += length - (origin->chunk + CHUNK_NAME_MAX - 1 - to);
	}
	peek_string(vm->mode, to, bytes, origin->chunk + CHUNK_NAME_MAX - to);
	chunk_note_length(origin->chunk, length);
}
