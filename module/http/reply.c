/* Answers, with their statuses and headers. The server's thread. */
#include "http/reply.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_text.h"
#include "base/text.h"

enum { STEM_SIZE = 64, DISPOSITION_SIZE = STEM_SIZE + 64 };

static const char content_policy[] =
	"default-src 'none'; script-src 'self'; style-src 'self'; "
	"img-src 'self'; connect-src 'self'; base-uri 'none'; "
	"form-action 'none'; frame-ancestors 'none'";

static int
append_json_text(const char *text, size_t size, void *body)
{
	buffer_append(body, text, size);
	return 0;
}

int
reply_json(struct reply *reply, json_t *value, struct error *error)
{
	int status =
		json_dump_callback(value, append_json_text, &reply->body,
				   JSON_INDENT(2) | JSON_REAL_PRECISION(15));
	json_decref(value);
	buffer_putc(&reply->body, '\n');
	reply->content_type = CONTENT_TYPE_JSON;
	return status != 0 || reply->body.failed ? error_out_of_memory(error)
						 : 0;
}

static unsigned
status_for(int code)
{
	switch (code) {
	case EINVAL:
		return HTTP_BAD_REQUEST;
	case ENOENT:
		return HTTP_NOT_FOUND;
	case EALREADY:
	case ESRCH:
	case EBUSY:
		return HTTP_CONFLICT;
	default:
		return HTTP_SERVICE_UNAVAILABLE;
	}
}

void
reply_error(struct reply *reply, const struct error *error)
{
	if (reply->status == HTTP_OK)
		reply->status = status_for(error->code);
	buffer_destroy(&reply->body);
	reply->format = NULL;
	if (reply->is_for_go) {
		reply->content_type = CONTENT_TYPE_TEXT;
		text_append_clean(&reply->body, error->message,
				  strlen(error->message));
		buffer_putc(&reply->body, '\n');
		return;
	}
	/* Without memory for the message, the status still tells. */
	struct error ignored;
	reply_json(reply,
		   json_with(json_object(), "error",
			     json_clean_text(error->message)),
		   &ignored);
}

/** A file keeps its own name, as far as that is safe in a header. */
static void
name_attachment(const struct report *report, const struct format *format,
		char disposition[DISPOSITION_SIZE])
{
	static const char safe[] = "abcdefghijklmnopqrstuvwxyz0123456789"
				   "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
	const char *slash = strrchr(report->name, '/');
	const char *name = slash != NULL ? slash + 1 : report->name;
	char stem[STEM_SIZE];
	snprintf(stem, sizeof(stem), "%.*s", (int)strcspn(name, "."), name);
	for (char *at = stem; *(at += strspn(at, safe)) != '\0';)
		*at = '_';
	if (stem[0] == '\0')
		snprintf(stem, sizeof(stem), "ljprof-%d-%u", report->pid,
			 report->id);
	snprintf(disposition, DISPOSITION_SIZE, "attachment; filename=\"%s%s\"",
		 stem, format->extensions[0]);
}

bool
reply_send(const struct reply *reply, struct peer *peer)
{
	const struct format *format = reply->format;
	const struct report *report = &reply->report;
	bool tells = format != NULL &&
		     (reply->is_for_member || report->warning_count > 0);
	json_t *told = !tells                 ? NULL
		       : reply->is_for_member ? report_to_json(report)
					      : report_warnings_to_json(report);
	char *told_text = json_dumps(told, JSON_COMPACT | JSON_ENSURE_ASCII);
	json_decref(told);
	char disposition[DISPOSITION_SIZE] = "";
	if (format != NULL && format->extensions[0] != NULL)
		name_attachment(report, format, disposition);
	bool is_error = reply->status != HTTP_OK;
	const struct header headers[] = {
		{"Content-Type",
		 format != NULL ? format->content_type : reply->content_type},
		{"Content-Disposition",
		 disposition[0] != '\0' ? disposition : NULL},
		{"Allow", reply->allowed_methods},
		{"WWW-Authenticate", reply->status == HTTP_UNAUTHORIZED
					     ? "Basic realm=\"ljprof\""
					     : NULL},
		{"X-Go-Pprof", reply->is_for_go && is_error ? "1" : NULL},
		{"Connection", reply->ends_connection ? "close" : NULL},
		{"Cache-Control", "no-store"},
		{"Content-Security-Policy", content_policy},
		{"Cross-Origin-Resource-Policy", "same-origin"},
		{"Referrer-Policy", "same-origin"},
		{"X-Content-Type-Options", "nosniff"},
		{"X-Frame-Options", "DENY"},
		{reply->is_for_member ? HEADER_REPORT : "Ljprof-Warnings",
		 told_text},
		{0},
	};
	bool is_sent =
		(!tells || told_text != NULL) &&
		peer_reply(peer, reply->status, headers,
			   reply->is_streamed ? BODY_SIZE_UNKNOWN
					      : (int64_t)reply->body.size);
	free(told_text);
	return is_sent;
}
