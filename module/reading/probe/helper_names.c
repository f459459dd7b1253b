/* The VM's helpers' names. The worker writes; others read once it is done. */
#include "reading/probe/helper_names.h"

#include <stdio.h>
#include <string.h>

#include "base/os/worker.h"

static struct {
	const struct object *object;
	bool (*_Atomic learn)(void);
	_Atomic bool is_learned;
	struct helper_names names;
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
	for (uint32_t i = 0; i < helpers.names.count; i++) {
		if (helpers.names.items[i].address == address)
			return &helpers.names.items[i];
	}
	return NULL;
}

void
helper_define(uintptr_t address, const char *name)
{
	struct helper *helper = helper_find(address);
	if (helper != NULL && strcmp(helper->name, name) != 0)
		helper->name[0] = '\0';
	if (helper != NULL || address == 0 ||
	    helpers.names.count == HELPERS_MAX)
		return;
	helper = &helpers.names.items[helpers.names.count++];
	helper->address = address;
	snprintf(helper->name, HELPER_NAME_SIZE, "%s", name);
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
	for (uint32_t i = 0; i < helpers.names.count; i++) {
		if (strcmp(helpers.names.items[i].name, name) == 0)
			return helpers.names.items[i].address;
	}
	return 0;
}

const char *
helper_name(const struct object_identity *object, uint32_t function_start)
{
	bool (*learn)(void) = helpers.learn;
	if (helpers.object == NULL || function_start == 0 ||
	    !object_identity_equals(object, &helpers.object->identity))
		return NULL;
	if (!helpers.is_learned && learn != NULL && worker_is_current()) {
		helpers.names.count = 0;
		helpers.is_learned = learn();
	}
	return helpers.is_learned
		       ? helper_at(helpers.object->bias + function_start)
		       : NULL;
}

void
helper_names_copy(struct helper_names *names, struct object *vm_object)
{
	*vm_object = *helpers.object;
	helper_name(&vm_object->identity, 1);
	*names = helpers.names;
}

void
helper_names_set(const struct helper_names *names,
		 const struct object *vm_object)
{
	helpers.object = vm_object;
	helpers.names = *names;
	helpers.is_learned = true;
}
