/*
 * The one HTTP server of the process. Any thread. It closes by itself at exit,
 * and a forked child starts without one.
 */
#pragma once

#include "base/options.h"

enum { SERVER_URL_MAX = 256 };

struct server_info {
	/** Tells this server from earlier and later ones. Never 0. */
	uint32_t serial;
	/** 0 on a Unix socket. */
	int port;
	/** Like `http://127.0.0.1:6060`, or `unix:PATH`. */
	char url[SERVER_URL_MAX];
};

/** Takes the options of ljprof.serve(). Fails with EBUSY while serving. */
int
server_start(struct options options, struct server_info *info,
	     struct error *error);

/**
 * Fails with ENOENT when there is no server, and with ECHILD, saying so, when
 * it stayed in the parent of a fork.
 */
int
server_current(struct server_info *info, struct error *error);

/**
 * Ends open requests promptly and waits for its threads. A serial of 0 means
 * any server. Returns false if that one was not running.
 */
bool
server_close(uint32_t serial);
