/* A library with a thread of its own, which takes jobs from the application. */
#include <pthread.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <unistd.h>

static _Atomic uint32_t effort;
static volatile uint64_t result;

__attribute__((noinline)) static void
compress_block(uint32_t rounds)
{
	for (uint32_t i = 0; i < rounds; i++)
		result = result * 31 + i;
}

static void *
run(void *unused)
{
	prctl(PR_SET_NAME, "compressor");
	while (effort != 0) {
		compress_block(effort);
		usleep(2000);
	}
	return unused;
}

int
compressor_start(uint32_t rounds)
{
	pthread_t thread;
	effort = rounds;
	return pthread_create(&thread, NULL, run, NULL);
}
