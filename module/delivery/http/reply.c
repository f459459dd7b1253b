/* Answers, with their statuses and headers. The server's thread. */
#include "delivery/http/reply.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_text.h"
#include "base/text.h"

static const char content_policy[] =
	"default-src 'none'; script-src 'self'; style-src 'self'; "
	"img-src 'self'; connect-src 'self'; base-uri 'none'; "
	"form-action 'none'; frame-ancestors 'none'";

int
reply_json(struct reply *reply, json_t *value, struct error *error)
{
	json_write(&reply->body, value, JSON_INDENT(2), false);
	json_decref(value);
	buffer_putc(&reply->body, '\n');
	reply->content_type = CONTENT_TYPE_JSON;
	return reply->body.failed ? error_out_of_memory(error) : 0;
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

enum { DISPOSITION_MAX = 256 };

/** The length of a file's name without the extension of a profile. */
static size_t
stem_size(const char *name)
{
	size_t size = strlen(name);
	if (text_ends_with(name, ".gz"))
		size -= strlen(".gz");
	const char *dot = memrchr(name, '.', size);
	return dot != NULL ? (size_t)(dot - name) : size;
}

/** After the file that the profile came from, or else its process and id. */
static void
name_download(char disposition[DISPOSITION_MAX], const struct report *report,
	      const char *extension)
{
	char stem[sizeof(report->name)];
	size_t size = stem_size(report->name);
	for (size_t i = 0; i < size; i++) {
		unsigned char byte = report->name[i];
		bool is_plain = byte >= ' ' && byte != 0x7f &&
				strchr("\"\\/%;", byte) == NULL;
		stem[i] = (char)(is_plain ? byte : '_');
	}
	stem[size] = '\0';
	if (strcmp(stem, "-") == 0)
		snprintf(stem, sizeof(stem), "stdin");
	else if (size == 0)
		snprintf(stem, sizeof(stem), "ljprof-%d-%u", report->pid,
			 report->id);
	snprintf(disposition, DISPOSITION_MAX, "attachment; filename=\"%s%s\"",
		 stem, extension);
}

bool
reply_send(const struct reply *reply, struct peer *peer)
{
	const struct format *format = reply->format;
	const struct report *report = &reply->report;
	bool tells = (format != NULL && reply->is_for_member) ||
		     report->warning_count > 0;
	json_t *told = !tells                 ? NULL
		       : reply->is_for_member ? report_to_json(report)
					      : report_warnings_to_json(report);
	char *told_text = json_dumps(told, JSON_COMPACT | JSON_ENSURE_ASCII);
	json_decref(told);
	json_t *member = reply->describe_member != NULL
				 ? reply->describe_member()
				 : NULL;
	char *member_text = json_dumps(member, JSON_COMPACT);
	json_decref(member);
	char disposition[DISPOSITION_MAX] = "";
	if (format != NULL && format->extensions[0] != NULL)
		name_download(disposition, report, format->extensions[0]);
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
		{HEADER_MEMBER, member_text},
		{0},
	};
	bool is_sent =
		(!tells || told_text != NULL) &&
		peer_reply(peer, reply->status, headers,
			   reply->is_streamed ? BODY_SIZE_UNKNOWN
					      : (int64_t)reply->body.size);
	free(told_text);
	free(member_text);
	return is_sent;
}
