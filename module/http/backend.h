/* libmicrohttpd, set up to serve connections that we accept. Any thread. */
#pragma once

#include <microhttpd.h>

#include "http/settings.h"

struct daemon {
	struct MHD_Daemon *handle;
	/** The library's own eventfd, or -1. */
	int wakeup_fd;
};

/** The settings must outlive the daemon. */
int
daemon_start(struct daemon *daemon, struct settings *settings,
	     struct error *error);

/** Cuts all connections and joins their threads. Does nothing if stopped. */
void
daemon_stop(struct daemon *daemon);
