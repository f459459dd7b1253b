/*
 * The one HTTP server of the process. Any thread. It closes by itself at exit,
 * and a forked child starts without one.
 */
#pragma once

#include "http/listener.h"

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
 * Ends open requests promptly and waits for its thread. A serial of 0 means
 * any server, and that the host is ending: a member then hands its samples
 * over, and may stay for the end of a scrape. Returns false if that one was not
 * running.
 */
bool
server_close(uint32_t serial);

void
server_after_fork(void);
