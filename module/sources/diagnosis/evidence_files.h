/* The profiles behind the latest diagnoses, for their links. The worker. */
#pragma once

#include "analysis/diagnosis/evidence.h"

/** Thins the profiles. One that finds no room is left out. */
void
evidence_files_keep(uint32_t id, struct evidence *evidence);

/** Fills a new profile. */
int
evidence_files_read(uint32_t id, enum evidence_part part,
		    struct profile *profile, struct error *error);

void
evidence_files_after_fork(void);
