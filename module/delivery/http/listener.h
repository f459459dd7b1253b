/* The listening socket, on TCP or in the file system. Any thread. */
#pragma once

#include <sys/stat.h>

#include "delivery/http/settings.h"

enum { SERVER_URL_MAX = 256 };

struct server_info {
	/** Tells this server from earlier and later ones. Never 0. */
	uint32_t serial;
	/** 0 on a Unix socket. */
	int port;
	/** Like `http://127.0.0.1:6060`, or `unix:PATH`. */
	char url[SERVER_URL_MAX];
};

struct listener {
	int fd;
	/** Of a Unix socket; absolute, as the host may change its directory. */
	char *path;
	struct stat file;
};

/** Fills in the port and the URL that an address would have. */
void
listener_describe(const union address *address, const struct settings *settings,
		  struct server_info *info);

/**
 * Fills in the port and the URL. A forked child waits briefly for the address
 * that its parent had. Close the listener in either case.
 */
int
listener_open(struct listener *listener, const struct settings *settings,
	      struct server_info *info, struct error *error);

/** Takes over another process's socket, if it is on the wanted address. */
bool
listener_adopt(struct listener *listener, int fd,
	       const struct settings *settings, struct server_info *info);

/** Leaves the socket's file in place at close, for its other listeners. */
void
listener_share(struct listener *listener);

/** Also removes the socket's file, unless another has taken its place. */
void
listener_close(struct listener *listener);

/** Whether `path` still leads to that file. */
bool
file_is_at(const char *path, const struct stat *file);
