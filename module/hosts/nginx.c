/* Reads nginx's records of its coroutines. Signal-safe. */
#include "hosts/nginx.h"

/* A record begins with: data, the coroutine, its parent's record. */
enum { RECORD_COROUTINE = 8, RECORD_PARENT = 16 };

/** 0 unless nginx runs the coroutine, and its record is still its own. */
static uintptr_t
record_of(const struct vm *vm, uintptr_t coroutine)
{
	uintptr_t record =
		peek64(vm->mode, coroutine + vm->layout.coroutine_host_data);
	return peek64(vm->mode, record + RECORD_COROUTINE) == coroutine ? record
									: 0;
}

uintptr_t
nginx_parent(const struct vm *vm, uintptr_t coroutine)
{
	if (vm->layout.coroutine_host_data == 0)
		return 0;
	uintptr_t record =
		peek64(vm->mode, record_of(vm, coroutine) + RECORD_PARENT);
	uintptr_t parent = peek64(vm->mode, record + RECORD_COROUTINE);
	return vm_is(vm, parent, VM_COROUTINE) &&
			       record_of(vm, parent) == record
		       ? parent
		       : 0;
}
