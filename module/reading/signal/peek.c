/* Reads memory through pointers that may be wrong. Signal-safe. */
#include "reading/signal/peek.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/util.h"

enum {
	SMALLEST_PAGE = 1 << PEEK_PAGE_BITS,
	COPY_SIZE = 1024,
	COPY_COUNT = 256
};

_Atomic uintptr_t peek_pages[PEEK_PAGE_COUNT];
static bool is_alone;

static _Atomic bool are_claimed;
static uintptr_t copied_from[COPY_COUNT];
static char copies[COPY_COUNT][COPY_SIZE];

/** For each thread, the process that it reads. A host never has one. */
static pthread_key_t process_key;
static _Atomic bool has_key;

static void
create_key(void)
{
	has_key = pthread_key_create(&process_key, NULL) == 0;
}

void
peek_from(const struct peek_process *process)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	if (process != NULL)
		pthread_once(&once, create_key);
	if (has_key)
		pthread_setspecific(process_key, process);
}

const struct peek_process *
peek_current_process(void)
{
	return has_key ? pthread_getspecific(process_key) : NULL;
}

static long
copy_parts(const struct iovec *to, const struct iovec *from, size_t count)
{
	const struct peek_process *other = peek_current_process();
	if (other != NULL)
		return other->copy(other, to, from, count);
	/* Our thread, since the main one may have exited. */
	return syscall(SYS_process_vm_readv, syscall(SYS_gettid), to, count,
		       from, count, 0UL);
}

static bool
copy_by_syscall(void *to, uintptr_t address, size_t size)
{
	struct iovec local = {to, size}, remote = {(void *)address, size};
	return copy_parts(&local, &remote, 1) == (long)size;
}

enum peek_mode
peek_claim_copies(void)
{
	if (atomic_exchange(&are_claimed, true))
		return PEEK_BY_SYSCALL;
	memset(copied_from, 0, sizeof(copied_from));
	return PEEK_BY_COPY;
}

void
peek_release_copies(enum peek_mode claimed)
{
	if (claimed == PEEK_BY_COPY)
		are_claimed = false;
}

static bool
copy_from_copies(char *to, uintptr_t address, size_t size)
{
	for (size_t step; size > 0; to += step, address += step, size -= step) {
		uintptr_t start = address - address % COPY_SIZE;
		size_t index = hash_mix(0, start) % COPY_COUNT;
		if (copied_from[index] != start)
			copied_from[index] =
				copy_by_syscall(copies[index], start, COPY_SIZE)
					? start
					: 0;
		if (copied_from[index] != start)
			return false;
		step = MIN(size, start + COPY_SIZE - address);
		memcpy(to, copies[index] + (address - start), step);
	}
	return true;
}

void
peek_note_alone(void)
{
	is_alone = true;
}

/** True also if the kernel will not tell, as under a later seccomp filter. */
static bool
is_readable(uintptr_t address)
{
	char byte;
	struct iovec local = {&byte, 1}, remote = {(void *)address, 1};
	int saved_errno = errno;
	bool is_fault = syscall(SYS_process_vm_readv, syscall(SYS_gettid),
				&local, 1UL, &remote, 1UL, 0UL) < 0 &&
			errno == EFAULT;
	errno = saved_errno;
	return !is_fault;
}

static bool
copy_by_load(void *to, uintptr_t address, size_t size)
{
	for (uintptr_t at = address; at - address < size;
	     at = peek_page_end(at) + 1) {
		if (peek_is_known(at, 1))
			continue;
		if (!is_alone && !is_readable(at))
			return false;
		atomic_store_explicit(peek_page_row(at), peek_page_end(at),
				      memory_order_relaxed);
	}
	return arch_copy(to, address, size);
}

bool
peek_bytes(enum peek_mode mode, void *to, uintptr_t address, size_t size)
{
	if (peek_is_plausible(address) &&
	    (mode == PEEK_BY_LOAD   ? copy_by_load(to, address, size)
	     : mode == PEEK_BY_COPY ? copy_from_copies(to, address, size)
				    : copy_by_syscall(to, address, size)))
		return true;
	memset(to, 0, size);
	return false;
}

bool
peek_both(enum peek_mode mode, struct peek_part first, struct peek_part second)
{
	struct iovec to[] = {{first.to, first.size}, {second.to, second.size}},
		     from[] = {{(void *)first.address, first.size},
			       {(void *)second.address, second.size}};
	if (mode == PEEK_BY_SYSCALL &&
	    copy_parts(to, from, 2) == (long)(first.size + second.size))
		return true;
	bool has_first = peek_bytes(mode, first.to, first.address, first.size);
	return peek_bytes(mode, second.to, second.address, second.size) &&
	       has_first;
}

uint64_t
peek_number(enum peek_mode mode, uintptr_t address, size_t size)
{
	uint64_t number = 0;
	peek_bytes(mode, &number, address, size);
	return number;
}

size_t
peek_string(enum peek_mode mode, char *to, uintptr_t address, size_t size)
{
	size_t length = 0;
	while (length < size - 1) {
		/* The string may end just before a page that is not mapped. */
		size_t in_page =
			SMALLEST_PAGE - (address + length) % SMALLEST_PAGE;
		size_t step = MIN(MIN(in_page, 128), size - 1 - length);
		peek_bytes(mode, to + length, address + length, step);
		for (; step > 0; step--, length++) {
			if (to[length] == '\0')
				return length;
		}
	}
	to[length] = '\0';
	return length;
}
