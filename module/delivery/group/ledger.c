/* Adds to the shared counters, without a lock. The server's thread. */
#include "delivery/group/ledger.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/os/descriptors.h"
#include "session/metrics.h"

/** With room for the counters of later versions. */
enum { LEDGER_SIZE = 4096 };

static uint64_t entered[COUNTER_COUNT];

/** Maps it for one use, or returns NULL. `flags` is O_CREAT or 0. */
static _Atomic uint64_t *
ledger_map(const struct group *group, int flags)
{
	if (!descriptor_is_ours(group->directory_fd))
		return NULL;
	char path[sizeof("/proc/self/fd/2147483647/metrics")];
	snprintf(path, sizeof(path), "/proc/self/fd/%d/metrics",
		 group->directory_fd);
	int fd = descriptor_open(path, O_RDWR | O_NOFOLLOW | flags,
				 S_IRUSR | S_IWUSR);
	/* Without blocks, a write to a full disk would be a SIGBUS. */
	void *mapped = fd >= 0 && posix_fallocate(fd, 0, LEDGER_SIZE) == 0
			       ? mmap(NULL, LEDGER_SIZE, PROT_READ | PROT_WRITE,
				      MAP_SHARED, fd, 0)
			       : MAP_FAILED;
	descriptor_close(fd);
	return mapped != MAP_FAILED ? mapped : NULL;
}

static void
enter(_Atomic uint64_t *ledger, const uint64_t counters[COUNTER_COUNT])
{
	for (int i = 0; i < COUNTER_COUNT; i++) {
		ledger[i] += counters[i] - entered[i];
		entered[i] = counters[i];
	}
	munmap((void *)ledger, LEDGER_SIZE);
}

void
ledger_add(const struct group *group, const uint64_t counters[COUNTER_COUNT])
{
	_Atomic uint64_t *ledger = ledger_map(group, O_CREAT);
	if (ledger != NULL)
		enter(ledger, counters);
}

void
ledger_settle(const struct group *group)
{
	_Atomic uint64_t *ledger = ledger_map(group, 0);
	if (ledger == NULL)
		return;
	uint64_t counters[COUNTER_COUNT];
	metrics_count(counters);
	enter(ledger, counters);
}

bool
ledger_read(const struct group *group, uint64_t totals[COUNTER_COUNT])
{
	_Atomic uint64_t *ledger = ledger_map(group, 0);
	if (ledger == NULL)
		return false;
	for (int i = 0; i < COUNTER_COUNT; i++)
		totals[i] = ledger[i];
	munmap((void *)ledger, LEDGER_SIZE);
	return true;
}

void
ledger_after_fork(void)
{
	memset(entered, 0, sizeof(entered));
}
