/*
 * Decides who may ask. The server's thread. Each check returns 0, or -1 with
 * the reason for the client.
 */
#pragma once

#include "delivery/http/request.h"
#include "delivery/http/settings.h"

/** Without a token, only the Host tells us from a page that rebinds its DNS. */
int
access_check_host(const struct settings *settings,
		  const struct request *request, struct error *error);

int
access_check_token(const struct settings *settings,
		   const struct request *request, struct error *error);

/** Refuses what a browser sends for another site, or on a guess of its own. */
int
access_check_intent(const struct settings *settings,
		    const struct request *request, struct error *error);
