/* All that knows libmicrohttpd. See backend.h for where it runs. */
#include "delivery/http/backend.h"

#include <errno.h>
#include <microhttpd.h>
#include <string.h>
#include <unistd.h>

#include "base/os/descriptors.h"
#include "base/os/file.h"
#include "base/os/library.h"
#include "base/util.h"

enum { PEM_SIZE_MAX = 1 << 20, BODY_STEP = 32 << 10 };

#define FUNCTIONS(X)                                                           \
	X(MHD_add_connection)                                                  \
	X(MHD_add_response_header)                                             \
	X(MHD_basic_auth_get_username_password)                                \
	X(MHD_create_response_from_callback)                                   \
	X(MHD_destroy_response)                                                \
	X(MHD_free)                                                            \
	X(MHD_get_connection_info)                                             \
	X(MHD_get_connection_values_n)                                         \
	X(MHD_get_daemon_info)                                                 \
	X(MHD_get_timeout)                                                     \
	X(MHD_http_unescape)                                                   \
	X(MHD_lookup_connection_value)                                         \
	X(MHD_queue_response)                                                  \
	X(MHD_resume_connection)                                               \
	X(MHD_run)                                                             \
	X(MHD_start_daemon)                                                    \
	X(MHD_stop_daemon)                                                     \
	X(MHD_suspend_connection)

static struct {
	FUNCTIONS(LIBRARY_POINTER)
} mhd;

#define NEEDED(name) {#name, &mhd.name, false},

static const struct library_function functions[] = {FUNCTIONS(NEEDED)};
static struct library library = {.name = "microhttpd.so.12",
				 .purpose = "serves HTTP",
				 .functions = functions,
				 .function_count = lengthof(functions)};

/** The same for every backend. */
static const struct backend_events *handlers;

#define LIBRARY(peer) ((struct MHD_Connection *)(peer))

static void *
context_of(struct MHD_Connection *peer)
{
	return mhd
		.MHD_get_connection_info(peer,
					 MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static void
on_connection(void *closure, struct MHD_Connection *peer, void **connection,
	      enum MHD_ConnectionNotificationCode code)
{
	(void)closure;
	if (code == MHD_CONNECTION_NOTIFY_CLOSED)
		handlers->closed(*connection);
	else
		*connection = handlers->opened(
			(struct peer *)peer,
			mhd.MHD_get_connection_info(
				   peer, MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd);
}

static enum MHD_Result
on_request(void *closure, struct MHD_Connection *peer, const char *path,
	   const char *method, const char *version, const char *upload,
	   size_t *upload_size, void **connection)
{
	(void)version;
	(void)closure;
	if (*connection == NULL) {
		*connection = context_of(peer);
		handlers->began(*connection, method, path);
	} else if (*upload_size > 0) {
		handlers->received(*connection, upload, *upload_size);
		*upload_size = 0;
	} else if (!handlers->awaits_reply(*connection)) {
		return MHD_NO;
	}
	return MHD_YES;
}

static void
on_completion(void *closure, struct MHD_Connection *peer, void **connection,
	      enum MHD_RequestTerminationCode code)
{
	(void)peer;
	(void)closure;
	if (*connection != NULL)
		handlers->completed(
			*connection,
			code == MHD_REQUEST_TERMINATED_COMPLETED_OK);
	*connection = NULL;
}

/** With epoll and no thread, its one descriptor is one that it tells. */
static void
start_daemon(struct backend *backend, char *cert, char *key)
{
	struct MHD_OptionItem tls[] = {
		{cert != NULL ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0,
		 cert},
		{MHD_OPTION_HTTPS_MEM_KEY, 0, key},
		{MHD_OPTION_HTTPS_PRIORITIES, 0,
		 "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
		{MHD_OPTION_END, 0, NULL},
	};
	fork_hold();
	backend->daemon = mhd.MHD_start_daemon(
		MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET |
			MHD_ALLOW_SUSPEND_RESUME |
			(cert != NULL ? MHD_USE_TLS : 0),
		0, NULL, NULL, on_request, NULL, MHD_OPTION_NOTIFY_COMPLETED,
		on_completion, NULL, MHD_OPTION_NOTIFY_CONNECTION,
		on_connection, NULL, MHD_OPTION_ARRAY, tls, MHD_OPTION_END);
	if (backend->daemon != NULL)
		backend->fd = descriptor_track(
			mhd.MHD_get_daemon_info(backend->daemon,
						MHD_DAEMON_INFO_EPOLL_FD)
				->epoll_fd);
	fork_release();
	/* The number of a closed standard stream must stay free. */
	if (backend->daemon != NULL && backend->fd <= STDERR_FILENO) {
		struct backend placeholder = *backend;
		start_daemon(backend, cert, key);
		backend_stop(&placeholder);
	}
}

int
backend_start(struct backend *backend, const struct settings *settings,
	      const struct backend_events *events, struct error *error)
{
	if (library_load(&library, error) != 0)
		return -1;
	handlers = events;
	if (settings->cert_path == NULL) {
		start_daemon(backend, NULL, NULL);
		return backend->daemon != NULL
			       ? 0
			       : error_from_errno(
					 error, "cannot start the HTTP server");
	}
	struct buffer cert = {0}, key = {0};
	if (file_read(settings->cert_path, PEM_SIZE_MAX, &cert, error) == 0 &&
	    file_read(settings->key_path, PEM_SIZE_MAX, &key, error) == 0) {
		start_daemon(backend, cert.data, key.data);
		error_set(
			error, EINVAL,
			"option 'tls': cannot serve with %s and %s, which must "
			"be a certificate and its unencrypted key, in PEM",
			settings->cert_path, settings->key_path);
	}
	if (key.data != NULL)
		explicit_bzero(key.data, key.size);
	buffer_destroy(&cert);
	buffer_destroy(&key);
	return backend->daemon != NULL ? 0 : -1;
}

void
backend_stop(struct backend *backend)
{
	if (backend->daemon == NULL)
		return;
	mhd.MHD_stop_daemon(backend->daemon);
	descriptor_forget(backend->fd);
	backend->daemon = NULL;
}

bool
backend_add(struct backend *backend, int fd, const union address *address,
	    socklen_t size)
{
	return mhd.MHD_add_connection(backend->daemon, fd, &address->any,
				      size) == MHD_YES;
}

bool
backend_run(struct backend *backend)
{
	/* It has no timeouts, so it names one only to be run again. */
	MHD_UNSIGNED_LONG_LONG timeout;
	return backend->daemon != NULL &&
	       mhd.MHD_run(backend->daemon) == MHD_YES &&
	       mhd.MHD_get_timeout(backend->daemon, &timeout) == MHD_YES;
}

size_t
backend_unescape(char *text)
{
	struct error unused;
	return library_load(&library, &unused) == 0
		       ? mhd.MHD_http_unescape(text)
		       : strlen(text);
}

const char *
peer_header(struct peer *peer, const char *name)
{
	return mhd.MHD_lookup_connection_value(LIBRARY(peer), MHD_HEADER_KIND,
					       name);
}

void
peer_password(struct peer *peer, struct buffer *password)
{
	char *given = NULL;
	mhd.MHD_free(mhd.MHD_basic_auth_get_username_password(LIBRARY(peer),
							      &given));
	buffer_puts(password, given != NULL ? given : "");
	mhd.MHD_free(given);
}

struct visit {
	argument_visitor *visit;
	void *context;
};

static enum MHD_Result
visit_argument(void *closure, enum MHD_ValueKind kind, const char *name,
	       size_t name_size, const char *value, size_t value_size)
{
	(void)kind;
	const struct visit *visit = closure;
	return visit->visit(visit->context, name, name_size, value, value_size)
		       ? MHD_YES
		       : MHD_NO;
}

void
peer_visit_query(struct peer *peer, argument_visitor *visit, void *context)
{
	mhd.MHD_get_connection_values_n(LIBRARY(peer), MHD_GET_ARGUMENT_KIND,
					visit_argument,
					&(struct visit){visit, context});
}

void
peer_suspend(struct peer *peer)
{
	mhd.MHD_suspend_connection(LIBRARY(peer));
}

void
peer_resume(struct peer *peer)
{
	mhd.MHD_resume_connection(LIBRARY(peer));
}

static ssize_t
on_body_wanted(void *connection, uint64_t position, char *to, size_t room)
{
	(void)position;
	ssize_t size = handlers->read_body(connection, to, room);
	return size == BODY_END      ? MHD_CONTENT_READER_END_OF_STREAM
	       : size == BODY_BROKEN ? MHD_CONTENT_READER_END_WITH_ERROR
				     : size;
}

bool
peer_reply(struct peer *peer, unsigned status, const struct header *headers,
	   int64_t body_size)
{
	struct MHD_Response *response = mhd.MHD_create_response_from_callback(
		body_size != BODY_SIZE_UNKNOWN ? (uint64_t)body_size
					       : MHD_SIZE_UNKNOWN,
		BODY_STEP, on_body_wanted, context_of(LIBRARY(peer)), NULL);
	if (response == NULL)
		return false;
	bool is_sound = true;
	for (const struct header *at = headers; at->name != NULL; at++)
		is_sound &= at->value == NULL ||
			    mhd.MHD_add_response_header(response, at->name,
							at->value) == MHD_YES;
	is_sound = is_sound && mhd.MHD_queue_response(LIBRARY(peer), status,
						      response) == MHD_YES;
	mhd.MHD_destroy_response(response);
	return is_sound;
}
