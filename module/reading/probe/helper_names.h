/*
 * Names for the VM's own C functions, where its file is stripped. They are
 * learned on first need, from a scratch VM; see helpers.c. Any ordinary thread.
 */
#pragma once

#include "reading/unwind/object.h"

/**
 * The name of the function that starts at the file's own address, or NULL. Only
 * the worker learns: other threads get what is known by now.
 */
const char *
helper_name(const struct object_identity *object, uint32_t function_start);

enum { HELPERS_MAX = 320, HELPER_NAME_SIZE = 40 };

struct helper_names {
	uint32_t count;
	struct helper {
		uintptr_t address;
		char name[HELPER_NAME_SIZE];
	} items[HELPERS_MAX];
};

/** Learns them, and gives the VM's object too. The worker. */
void
helper_names_copy(struct helper_names *names, struct object *vm_object);

/** Takes those of another process for our own. The object must stay. */
void
helper_names_set(const struct helper_names *names,
		 const struct object *vm_object);

/* For the probe. Addresses are those in memory. */

/** `learn` returns false if it should be tried again. */
void
helper_names_offer(const struct object *vm_object, bool (*learn)(void));

/** An address that is given two names has none. */
void
helper_define(uintptr_t address, const char *name);

/** NULL if it has none. */
const char *
helper_at(uintptr_t address);

/** 0 if there is none. */
uintptr_t
helper_address(const char *name);
