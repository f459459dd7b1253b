/* Answers, with their statuses and headers. A connection's thread. */
#include "http/reply.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json_text.h"
#include "base/text.h"
#include "base/util.h"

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
		return MHD_HTTP_BAD_REQUEST;
	case ENOENT:
		return MHD_HTTP_NOT_FOUND;
	case EALREADY:
	case ESRCH:
	case EBUSY:
		return MHD_HTTP_CONFLICT;
	default:
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	}
}

void
reply_error(struct reply *reply, const struct error *error)
{
	if (reply->status == MHD_HTTP_OK)
		reply->status = status_for(error->code);
	buffer_destroy(&reply->body);
	reply->file_name[0] = '\0';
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

static bool
add_json_header(struct MHD_Response *response, const char *name,
		const json_t *value)
{
	char *text = json_dumps(value, JSON_COMPACT | JSON_ENSURE_ASCII);
	bool is_added =
		text != NULL &&
		MHD_add_response_header(response, name, text) == MHD_YES;
	free(text);
	return is_added;
}

static bool
add_headers(struct MHD_Response *response, const struct reply *reply)
{
	char disposition[sizeof(reply->file_name) + 32];
	snprintf(disposition, sizeof(disposition),
		 "attachment; filename=\"%s\"", reply->file_name);
	bool is_error = reply->status != MHD_HTTP_OK;
	const char *const headers[][2] = {
		{"Content-Type", reply->content_type},
		{"Content-Disposition",
		 reply->file_name[0] != '\0' ? disposition : NULL},
		{"Allow", reply->allowed_methods},
		{"WWW-Authenticate", reply->status == MHD_HTTP_UNAUTHORIZED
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
	};
	for (size_t i = 0; i < lengthof(headers); i++) {
		if (headers[i][1] != NULL &&
		    MHD_add_response_header(response, headers[i][0],
					    headers[i][1]) != MHD_YES)
			return false;
	}
	if (reply->is_for_member && reply->report != NULL)
		return add_json_header(response, HEADER_REPORT, reply->report);
	const json_t *warnings = json_object_get(reply->report, "warnings");
	return json_array_size(warnings) == 0 ||
	       add_json_header(response, "Ljprof-Warnings", warnings);
}

enum MHD_Result
reply_send(struct reply *reply, struct MHD_Connection *connection)
{
	struct MHD_Response *response = MHD_create_response_from_buffer(
		reply->body.size, reply->body.data, MHD_RESPMEM_MUST_FREE);
	if (response == NULL) {
		buffer_destroy(&reply->body);
		return MHD_NO;
	}
	enum MHD_Result result = MHD_NO;
	if (add_headers(response, reply))
		result =
			MHD_queue_response(connection, reply->status, response);
	MHD_destroy_response(response);
	return result;
}
