/* The routes under /profile/jit. The worker, since they may wait for the VM. */
#include "delivery/server/routes.h"

#include <errno.h>

#include "base/json_text.h"
#include "delivery/http/settings.h"
#include "sources/jit/compiler.h"
#include "sources/jit/recorder.h"

/** An action is answered at once, without the export that ranking takes. */
static int
answer_action(struct reply *reply, struct error *error)
{
	json_t *warnings = json_array();
	if (jit_recorder_is_waiting())
		warnings = json_with_item(warnings,
					  json_string(JIT_WARNING_WAITING));
	json_t *answer =
		json_pack("{sb so}", "running", jit_recorder_is_running(),
			  "warnings", warnings);
	return reply_json(reply, answer, error);
}

int
jit_answer_start(struct request *request, struct reply *reply,
		 struct error *error)
{
	if (compiler_start(request->settings->is_for_members, error) != 0)
		return -1;
	return answer_action(reply, error);
}

int
jit_answer_stop(struct request *request, struct reply *reply,
		struct error *error)
{
	(void)request;
	return compiler_stop(error) != 0 ? -1 : answer_action(reply, error);
}

int
jit_answer_report(struct request *request, struct reply *reply,
		  struct error *error)
{
	(void)request;
	json_t *report = compiler_ranked_report(error);
	return report != NULL ? reply_json(reply, report, error) : -1;
}

int
jit_answer_retry(struct request *request, struct reply *reply,
		 struct error *error)
{
	struct options options = request_options(request);
	const char *file = NULL;
	int64_t line = -1;
	if (option_string(options, "file", &file, error) != 0 ||
	    option_integer(options, "line", 0, UINT32_MAX, &line, error) != 0)
		return -1;
	if (file == NULL || line < 0)
		return error_set(error, EINVAL,
				 "options 'file' and 'line' must name a site, "
				 "as /profile/jit gives them");
	if (compiler_retry(file, line, error) != 0)
		return -1;
	return answer_action(reply, error);
}
