/* libmicrohttpd's callbacks for one request. A connection's thread. */
#pragma once

#include <microhttpd.h>

/** Its closure is the server's `struct settings`. */
enum MHD_Result
exchange_proceed(void *settings, struct MHD_Connection *connection,
		 const char *path, const char *method, const char *version,
		 const char *upload, size_t *upload_size, void **context);

void
exchange_finish(void *unused, struct MHD_Connection *connection, void **context,
		enum MHD_RequestTerminationCode reason);
