/* A library that forks while it is loaded, and so under the loader's lock. */
#include <sys/wait.h>
#include <unistd.h>

int forking_count;

/** For long enough that another thread comes to wait for the loader. */
__attribute__((constructor)) static void
fork_repeatedly(void)
{
	for (int i = 0; i < 4; i++) {
		usleep(100000);
		pid_t child = fork();
		if (child == 0)
			_exit(0);
		forking_count += waitpid(child, NULL, 0) == child;
	}
}
