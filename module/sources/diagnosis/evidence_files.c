/* Keeps evidence compressed, so that the store can let go of it. Any thread. */
#include "sources/diagnosis/evidence_files.h"

#include <errno.h>

#include "analysis/format/format.h"
#include "analysis/format/read.h"
#include "analysis/profile/aggregate.h"
#include "analysis/profile/merge.h"
#include "base/os/lock.h"

enum { DIAGNOSES_KEPT = 4, SAMPLES_MAX = 20000, FILE_SIZE_MAX = 1 << 20 };

static struct shelf {
	struct lock lock;
	struct kept_evidence {
		uint32_t id;
		struct buffer files[PART_COUNT];
	} all[DIAGNOSES_KEPT];
	uint32_t count;
} shelf = {.lock = LOCK_INITIALIZER(LOCK_EVIDENCE)};

static struct buffer
write_file(struct profile *profile)
{
	struct buffer file = {0};
	struct error ignored;
	profile_thin(profile, SAMPLES_MAX, true);
	if (format_write(&format_timed_pprof, profile, &file, &ignored) != 0 ||
	    file.size > FILE_SIZE_MAX)
		buffer_destroy(&file);
	return file;
}

void
evidence_files_keep(uint32_t id, struct evidence *evidence)
{
	struct kept_evidence kept = {.id = id};
	struct profile *requests = &evidence->parts[PART_REQUESTS];
	if (requests->sample_count > 0)
		profile_filter(requests,
			       (struct label_text){LABEL_QUICK, .value = ""});
	for (int part = 0; part < PART_COUNT; part++) {
		if (profile_is_filled(&evidence->parts[part]))
			kept.files[part] = write_file(&evidence->parts[part]);
	}
	lock_take(&shelf.lock);
	struct kept_evidence *oldest =
		&shelf.all[shelf.count++ % DIAGNOSES_KEPT];
	for (int part = 0; part < PART_COUNT; part++)
		buffer_destroy(&oldest->files[part]);
	*oldest = kept;
	lock_release(&shelf.lock);
}

int
evidence_files_read(uint32_t id, enum evidence_part part,
		    struct profile *profile, struct error *error)
{
	/* A copy, since a newer diagnosis may run while this one is read. */
	struct buffer file = {0};
	lock_take(&shelf.lock);
	for (int i = 0; i < DIAGNOSES_KEPT && file.size == 0; i++) {
		const struct buffer *kept = &shelf.all[i].files[part];
		if (shelf.all[i].id == id && kept->size > 0)
			buffer_append(&file, kept->data, kept->size);
	}
	lock_release(&shelf.lock);
	int status = buffer_check(&file, error);
	if (status == 0)
		status = file.size > 0
				 ? profile_read(file.data, file.size,
						READ_SIZE_MAX, profile, error)
				 : error_set(error, ENOENT,
					     "no evidence '%s' of diagnosis %u "
					     "is kept",
					     part_names[part], id);
	buffer_destroy(&file);
	profile->report.id = id;
	profile->report.origin = ORIGIN_SCRAPE;
	return status;
}

void
evidence_files_after_fork(void)
{
	shelf = (struct shelf){.lock = LOCK_INITIALIZER(LOCK_EVIDENCE)};
}
