/* The names of the VM's helpers. The worker writes; others read once it is
 * done. */
#include "probe/helper_names.h"

#include <stdio.h>
#include <string.h>

#include "os/worker.h"

enum { HELPERS_MAX = 320, NAME_SIZE = 40 };

static struct {
	const struct object *object;
	bool (*_Atomic learn)(void);
	_Atomic bool is_learned;
	uint32_t count;
	struct helper {
		uintptr_t address;
		char name[NAME_SIZE];
	} items[HELPERS_MAX];
} helpers;

void
helper_names_offer(const struct object *vm_object, bool (*learn)(void))
{
	helpers.object = vm_object;
	helpers.learn = learn;
}

static struct helper *
helper_find(uintptr_t address)
{
	for (uint32_t i = 0; i < helpers.count; i++) {
		if (helpers.items[i].address == address)
			return &helpers.items[i];
	}
	return NULL;
}

void
helper_define(uintptr_t address, const char *name)
{
	struct helper *helper = helper_find(address);
	if (helper != NULL && strcmp(helper->name, name) != 0)
		helper->name[0] = '\0';
	if (helper != NULL || address == 0 || helpers.count == HELPERS_MAX)
		return;
	helper = &helpers.items[helpers.count++];
	helper->address = address;
	snprintf(helper->name, NAME_SIZE, "%s", name);
}

const char *
helper_at(uintptr_t address)
{
	const struct helper *helper = helper_find(address);
	return helper != NULL && helper->name[0] != '\0' ? helper->name : NULL;
}

uintptr_t
helper_address(const char *name)
{
	for (uint32_t i = 0; i < helpers.count; i++) {
		if (strcmp(helpers.items[i].name, name) == 0)
			return helpers.items[i].address;
	}
	return 0;
}

const char *
helper_name(const struct object_identity *object, uint32_t function_start)
{
	bool (*learn)(void) = helpers.learn;
	if (learn == NULL || function_start == 0 ||
	    !object_identity_equals(object, &helpers.object->identity))
		return NULL;
	if (!helpers.is_learned && worker_is_current()) {
		helpers.count = 0;
		helpers.is_learned = learn();
	}
	return helpers.is_learned
		       ? helper_at(helpers.object->bias + function_start)
		       : NULL;
}
