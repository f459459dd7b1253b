/* Adds to the shared counters, without a lock. The server's thread. */
#include "delivery/group/totals.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/os/descriptors.h"
#include "sources/metrics.h"

/** With room for the counters of later versions. */
enum { TOTALS_SIZE = 4096 };

static uint64_t added[COUNTER_COUNT];

/** Maps it for one use, or returns NULL. `flags` is O_CREAT or 0. */
static _Atomic uint64_t *
totals_map(const struct group *group, int flags)
{
	if (!descriptor_is_ours(group->directory_fd))
		return NULL;
	char path[sizeof("/proc/self/fd/2147483647/metrics")];
	snprintf(path, sizeof(path), "/proc/self/fd/%d/metrics",
		 group->directory_fd);
	int fd = descriptor_open(path, O_RDWR | O_NOFOLLOW | flags,
				 S_IRUSR | S_IWUSR);
	/* Without blocks, a write to a full disk would be a SIGBUS. */
	void *mapped = fd >= 0 && posix_fallocate(fd, 0, TOTALS_SIZE) == 0
			       ? mmap(NULL, TOTALS_SIZE, PROT_READ | PROT_WRITE,
				      MAP_SHARED, fd, 0)
			       : MAP_FAILED;
	descriptor_close(fd);
	return mapped != MAP_FAILED ? mapped : NULL;
}

static void
add(_Atomic uint64_t *shared, const uint64_t counters[COUNTER_COUNT])
{
	for (int i = 0; i < COUNTER_COUNT; i++) {
		shared[i] += counters[i] - added[i];
		added[i] = counters[i];
	}
	munmap((void *)shared, TOTALS_SIZE);
}

void
totals_add(const struct group *group, const uint64_t counters[COUNTER_COUNT])
{
	_Atomic uint64_t *shared = totals_map(group, O_CREAT);
	if (shared != NULL)
		add(shared, counters);
}

void
totals_flush(const struct group *group)
{
	_Atomic uint64_t *shared = totals_map(group, 0);
	if (shared == NULL)
		return;
	uint64_t counters[COUNTER_COUNT];
	metrics_count(counters);
	add(shared, counters);
}

bool
totals_read(const struct group *group, uint64_t totals[COUNTER_COUNT])
{
	_Atomic uint64_t *shared = totals_map(group, 0);
	if (shared == NULL)
		return false;
	for (int i = 0; i < COUNTER_COUNT; i++)
		totals[i] = shared[i];
	munmap((void *)shared, TOTALS_SIZE);
	return true;
}

void
totals_after_fork(void)
{
	memset(added, 0, sizeof(added));
}
