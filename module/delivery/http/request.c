/* Turns a query, a form or JSON into options. The server's thread. */
#include "delivery/http/request.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

struct reading {
	struct request *request;
	struct error *error;
	int status;
};

static int
add_text_option(struct request *request, const char *name, const char *value,
		struct error *error)
{
	request->is_text = true;
	bool is_repeated = json_object_get(request->values, name) != NULL;
	/* Go takes the first, and Grafana Alloy may send two. */
	if (is_repeated && strcmp(name, "seconds") == 0 &&
	    text_starts_with(request->path, PPROF_PATH))
		return 0;
	if (is_repeated)
		return error_set(error, EINVAL,
				 "option '%.60s' is given more than once",
				 name);
	if (json_object_set_new(request->values, name, json_string(value)) != 0)
		return error_out_of_memory(error);
	return 0;
}

/** Cleaning makes the bytes fit for JSON, and a NUL visible to the checks. */
static bool
read_pair(void *context, const char *name, size_t name_size, const char *value,
	  size_t value_size)
{
	struct reading *reading = context;
	struct buffer clean_name = {0}, clean_value = {0};
	text_append_clean(&clean_name, name, name_size);
	text_append_clean(&clean_value, value, value_size);
	if (clean_name.failed || clean_value.failed)
		reading->status = error_out_of_memory(reading->error);
	else if (name_size + value_size > 0)
		reading->status = add_text_option(
			reading->request, buffer_text(&clean_name),
			buffer_text(&clean_value), reading->error);
	buffer_destroy(&clean_name);
	buffer_destroy(&clean_value);
	return reading->status == 0;
}

/** Decodes in place, and returns the new size. */
static size_t
decode_field(char *text)
{
	if (text == NULL)
		return 0;
	for (char *plus = text; (plus = strchr(plus, '+')) != NULL;)
		*plus = ' ';
	return backend_unescape(text);
}

static void
read_form(struct reading *reading, char *form)
{
	while (form != NULL && reading->status == 0) {
		char *value = strsep(&form, "&\r\n");
		char *name = strsep(&value, "=");
		read_pair(reading, name, decode_field(name), value,
			  decode_field(value));
	}
}

static int
read_json(struct request *request, struct error *error)
{
	json_error_t cause;
	request->values =
		json_loadb(request->body.data, request->body.size,
			   JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &cause);
	if (request->values == NULL)
		return error_set(error, EINVAL, "bad JSON in the body: %s",
				 cause.text);
	if (!json_is_object(request->values))
		return error_set(error, EINVAL,
				 "the JSON in the body must be an object");
	return 0;
}

/** Looks at the content too, since `curl -d` calls everything a form. */
static bool
is_json(const char *type, const char *body)
{
	char first = body[strspn(body, " \t\r\n")];
	return first == '{' || first == '[' ||
	       (first != '\0' && strcasestr(type, "json") != NULL);
}

/** Takes out the options that say who is meant, not what. */
static int
take_routing(struct request *request, struct error *error)
{
	int64_t worker = 0;
	if (request->settings->is_for_members) {
		request->is_text = true;
		request->group_start =
			json_incref(json_object_get(request->values, "group"));
		json_object_del(request->values, "group");
	}
	if (option_integer(request_options(request), "worker", 1, INT32_MAX,
			   &worker, error) != 0)
		return -1;
	request->worker = (pid_t)worker;
	json_object_del(request->values, "worker");
	return 0;
}

int
request_read_options(struct request *request, struct error *error)
{
	const char *type = peer_header(request->peer, "Content-Type");
	const char *body = buffer_text(&request->body);
	if (type == NULL)
		type = "";
	if (request->body.failed)
		return error_out_of_memory(error);
	if (strlen(body) != request->body.size ||
	    strcasestr(type, "multipart/") != NULL)
		return error_set(error, EINVAL,
				 "the body must be a JSON object or a "
				 "URL-encoded form");
	struct reading reading = {request, error, 0};
	if (is_json(type, body))
		reading.status = read_json(request, error);
	else if ((request->values = json_object()) == NULL)
		return error_out_of_memory(error);
	else
		read_form(&reading, request->body.data);
	if (reading.status == 0)
		peer_visit_query(request->peer, read_pair, &reading);
	return reading.status == 0 ? take_routing(request, error) : -1;
}

void
request_destroy(struct request *request)
{
	buffer_destroy(&request->body);
	json_decref(request->values);
	json_decref(request->group_start);
}
