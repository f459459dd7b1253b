/* Starts and stops libmicrohttpd. Any thread. */
#include "http/backend.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "http/connections.h"
#include "http/request.h"
#include "os/descriptors.h"
#include "os/file.h"
#include "os/thread.h"
#include "server/dispatch.h"

enum { PEM_SIZE_MAX = 1 << 20, START_ATTEMPTS_MAX = 8 };

struct credentials {
	struct buffer cert, key;
};

static void
on_connection(void *unused, struct MHD_Connection *connection, void **context,
	      enum MHD_ConnectionNotificationCode event)
{
	(void)unused;
	(void)context;
	if (event == MHD_CONNECTION_NOTIFY_CLOSED)
		connection_release(socket_of(connection));
}

static struct MHD_Daemon *
start_library(struct settings *settings, const struct credentials *credentials)
{
	unsigned flags = MHD_USE_POLL_INTERNAL_THREAD |
			 MHD_USE_THREAD_PER_CONNECTION |
			 MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ITC;
	struct MHD_OptionItem tls[] = {
		{MHD_OPTION_HTTPS_MEM_CERT, 0, credentials->cert.data},
		{MHD_OPTION_HTTPS_MEM_KEY, 0, credentials->key.data},
		{MHD_OPTION_HTTPS_PRIORITIES, 0,
		 "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
		{MHD_OPTION_END, 0, NULL},
	};
	if (settings->cert_path != NULL)
		flags |= MHD_USE_TLS;
	else
		tls[0].option = MHD_OPTION_END;
	sigset_t saved;
	thread_block_signals(&saved);
	struct MHD_Daemon *handle = MHD_start_daemon(
		flags, 0, NULL, NULL, exchange_proceed, settings,
		MHD_OPTION_NOTIFY_COMPLETED, exchange_finish, NULL,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL,
		MHD_OPTION_THREAD_STACK_SIZE, (size_t)THREAD_STACK_SIZE,
		MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
	thread_restore_signals(&saved);
	return handle;
}

/**
 * The library keeps its eventfd to itself, yet a forked child has to close it.
 * It gets the lowest free number, unless another thread is quicker, and it
 * shares its inode with any other eventfd.
 */
static void
start_and_find_wakeup(struct daemon *daemon, struct settings *settings,
		      const struct credentials *credentials)
{
	*daemon = (struct daemon){.wakeup_fd = -1};
	struct stat model, found;
	int next = eventfd(0, EFD_CLOEXEC);
	if (next < 0)
		return;
	bool has_model = fstat(next, &model) == 0;
	close(next);
	daemon->handle = start_library(settings, credentials);
	if (daemon->handle != NULL && has_model && fstat(next, &found) == 0 &&
	    found.st_dev == model.st_dev && found.st_ino == model.st_ino)
		daemon->wakeup_fd = descriptor_track(next);
}

static int
start_with(struct daemon *daemon, struct settings *settings,
	   const struct credentials *credentials, struct error *error)
{
	fork_hold();
	for (int attempt = 1;; attempt++) {
		start_and_find_wakeup(daemon, settings, credentials);
		if (daemon->handle == NULL || daemon->wakeup_fd >= 0 ||
		    attempt == START_ATTEMPTS_MAX)
			break;
		daemon_stop(daemon);
	}
	fork_release();
	if (daemon->handle != NULL)
		return 0;
	if (settings->cert_path == NULL)
		return error_from_errno(error, "cannot start the HTTP server");
	return error_set(
		error, EINVAL,
		"option 'tls': cannot serve with %s and %s, which must "
		"be a certificate and its unencrypted key, in PEM",
		settings->cert_path, settings->key_path);
}

int
daemon_start(struct daemon *daemon, struct settings *settings,
	     struct error *error)
{
	struct credentials credentials = {0};
	int status = -1;
	if (settings->cert_path == NULL ||
	    (file_read(settings->cert_path, PEM_SIZE_MAX, &credentials.cert,
		       error) == 0 &&
	     file_read(settings->key_path, PEM_SIZE_MAX, &credentials.key,
		       error) == 0))
		status = start_with(daemon, settings, &credentials, error);
	if (credentials.key.data != NULL)
		explicit_bzero(credentials.key.data, credentials.key.size);
	buffer_destroy(&credentials.cert);
	buffer_destroy(&credentials.key);
	return status;
}

void
daemon_stop(struct daemon *daemon)
{
	if (daemon->handle == NULL)
		return;
	descriptor_forget(daemon->wakeup_fd);
	MHD_stop_daemon(daemon->handle);
	daemon->handle = NULL;
}
