/* What all hosts share. Signal-safe. */
#include "reading/hosts/host.h"

#include "base/util.h"

enum { HASH_STEP = 512, STACK_BYTES_MAX = 1 << 20 };

const struct host *_Atomic current_host;

bool
coroutine_has_yielded(const struct vm *vm, uintptr_t coroutine)
{
	/* The status follows the type and one more byte. */
	return peek8(vm->mode, coroutine + vm->layout.shape.type + 2) ==
	       STATUS_YIELD;
}

uint64_t
coroutine_version(const struct vm *vm, uintptr_t coroutine)
{
	return stack_version(vm, VM_REF(vm, coroutine, coroutine.stack),
			     VM_GET(64, vm, coroutine, coroutine.base));
}

uint64_t
stack_version(const struct vm *vm, uintptr_t at, uintptr_t base)
{
	if (base - at > STACK_BYTES_MAX)
		return 0;
	uint64_t hash = base;
	for (char bytes[HASH_STEP]; at < base; at += sizeof(bytes)) {
		size_t size = MIN(base - at, sizeof(bytes));
		if (!peek_bytes(vm->mode, bytes, at, size))
			return 0;
		hash = hash_bytes(hash, bytes, size);
	}
	return hash | 1;
}
