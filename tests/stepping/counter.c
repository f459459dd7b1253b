/*
 * Has ljprof's server count the parked fibers while this thread stands at an
 * instruction. A count is slow, so it is taken at each instruction around a
 * switch of stacks, which it learns as it goes, and at a few of the others.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { BEFORE = 24, AFTER = 8, PLACES = 1 << 16, OTHER_STACK = 1 << 17 };

static struct {
	uintptr_t recent[BEFORE], sp;
	unsigned long steps, latest_switch, stride;
	bool is_near_switch[PLACES];
	int output;
	struct sigaction previous;
} counter;

static void
count_parked(void)
{
	static const char request[] = "GET /profile/parked?format=folded "
				      "HTTP/1.0\r\nHost: localhost\r\n\r\n";
	static char reply[1 << 16];
	int saved_errno = errno;
	struct sockaddr_un address = {AF_UNIX, "ljprof.sock"};
	int server = socket(AF_UNIX, SOCK_STREAM, 0);
	if (connect(server, (struct sockaddr *)&address, sizeof(address)) !=
		    0 ||
	    write(server, request, sizeof(request) - 1) < 0)
		abort();
	for (ssize_t size; (size = read(server, reply, sizeof(reply))) > 0;) {
		if (write(counter.output, reply, size) != size)
			abort();
	}
	close(server);
	errno = saved_errno;
}

static void
on_step(int signo, siginfo_t *info, void *context)
{
	(void)signo;
	(void)info;
	const greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	uintptr_t pc = registers[REG_RIP], sp = registers[REG_RSP];
	counter.recent[++counter.steps % BEFORE] = pc;
	if (counter.sp != 0 && labs((long)(sp - counter.sp)) > OTHER_STACK) {
		counter.latest_switch = counter.steps;
		for (int i = 0; i < BEFORE; i++)
			counter.is_near_switch[counter.recent[i] % PLACES] =
				true;
	}
	counter.sp = sp;
	if (counter.stride != 0 &&
	    (counter.is_near_switch[pc % PLACES] ||
	     counter.steps - counter.latest_switch < AFTER ||
	     counter.steps % counter.stride == 0))
		count_parked();
}

/** Writes the replies to the file `counts`. A stride of 0 only learns. */
void
counter_start(int stride)
{
	struct sigaction action = {.sa_sigaction = on_step,
				   .sa_flags = SA_SIGINFO | SA_RESTART};
	counter.stride = stride;
	counter.sp = 0;
	counter.output = open("counts", O_WRONLY | O_CREAT | O_TRUNC, 0600);
	sigfillset(&action.sa_mask);
	sigaction(SIGPROF, &action, &counter.previous);
}

void
counter_stop(void)
{
	sigaction(SIGPROF, &counter.previous, NULL);
	close(counter.output);
}
