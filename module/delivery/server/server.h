/*
 * The one HTTP server of the process. Any thread. It closes by itself at exit,
 * and a forked child starts without one.
 */
#pragma once

#include "delivery/http/listener.h"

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
 * In place of a serial, both mean any server. With the first the host is
 * ending, so a member hands its samples over, and may stay for a scrape.
 */
#define SERVER_AT_EXIT 0
#define SERVER_ANY UINT32_MAX

/**
 * Ends open requests promptly and waits for its thread. Returns false if that
 * server was not running.
 */
bool
server_close(uint32_t serial);

void
server_after_fork(void);
