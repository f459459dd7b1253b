/* Asks the kernel where a loaded object's file is now. Any ordinary thread. */
#pragma once

#include "unwind/object.h"

/** Ends a walk of the loader's list, which may be changing under us. */
enum { OBJECT_COUNT_MAX = 8192 };

/**
 * The loader's path misleads after a change of directory, or once a symbolic
 * link points at a newer version. Returns false if the object is not loaded.
 */
bool
object_mapped_path(const struct object_identity *identity, char *path,
		   size_t size);

/** Whether two identities are of one build under one path. */
bool
object_identity_equals(const struct object_identity *a,
		       const struct object_identity *b);
