/* A SIGPROF handler that holds the VM's thread while it asks for a route. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_un server = {.sun_family = AF_UNIX};
static char request[256];
static int answers;
static long stride, signal_count;

static void
ask(int signo)
{
	(void)signo;
	if (++signal_count % stride != 0)
		return;
	int saved_errno = errno, peer = socket(AF_UNIX, SOCK_STREAM, 0);
	static char bytes[4096];
	if (connect(peer, (const struct sockaddr *)&server, sizeof(server)) !=
		    0 ||
	    write(peer, request, strlen(request)) < 0)
		_exit(2);
	for (ssize_t size; (size = read(peer, bytes, sizeof(bytes))) > 0;) {
		if (write(answers, bytes, size) != size)
			_exit(2);
	}
	close(peer);
	errno = saved_errno;
}

/** Asks at every `every`th signal, and writes the answers to one file. */
void
asker_begin(const char *socket_path, const char *route, const char *path,
	    long every)
{
	snprintf(server.sun_path, sizeof(server.sun_path), "%s", socket_path);
	snprintf(request, sizeof(request), "GET %s HTTP/1.0\r\n\r\n", route);
	answers = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	stride = every;
	signal_count = 0;
	sigaction(SIGPROF,
		  &(struct sigaction){.sa_handler = ask,
				      .sa_flags = SA_RESTART | SA_ONSTACK},
		  NULL);
}
