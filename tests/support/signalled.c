/* Notices what a careless tracer would do to it. */
#include <signal.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t taken;

static void
take(int number)
{
	(void)number;
	taken++;
}

static long
now_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

long
signalled_count_lost(int ms)
{
	long sent = 0;
	taken = 0;
	sigaction(SIGRTMIN + 3, &(struct sigaction){.sa_handler = take}, NULL);
	for (long end = now_us() + ms * 1000L; now_us() < end; sent++)
		raise(SIGRTMIN + 3);
	return sent - taken;
}

/** The work between the waits lets a stop meet the start of one. */
long
signalled_count_failed_waits(int ms)
{
	long failed = 0;
	int fd = epoll_create1(0);
	for (long end = now_us() + ms * 1000L; now_us() < end;) {
		for (long busy = now_us() + 200; now_us() < busy;)
			continue;
		failed += epoll_wait(fd, &(struct epoll_event){0}, 1, 1) != 0;
	}
	close(fd);
	return failed;
}
