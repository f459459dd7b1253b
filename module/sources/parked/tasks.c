/* Walks a task between two looks at it. */
#include "sources/parked/tasks.h"

#include "base/util.h"
#include "reading/capture/walker.h"
#include "reading/labels/coroutine_labels.h"

uintptr_t
tasks_next(const struct vm *vm, struct task_cursor *cursor)
{
	const struct host *host = current_host;
	if (host != NULL && host->next_task != NULL)
		return host->next_task(vm, cursor);
	const struct label_table *table = label_table_of(vm->global);
	return table != NULL ? label_table_next(table, &cursor->words[0]) : 0;
}

/** Labels can change while a stack comes back the same. */
static void
add_label_stamps(const struct label_table *table, struct task *task)
{
	const uintptr_t keys[] = {task->key, task->coroutine,
				  task->connection | LABEL_OF_CONNECTION};
	for (size_t i = 0;
	     table != NULL && task->connection != 0 && i < lengthof(keys);
	     i++) {
		const struct coroutine_labels *labels =
			label_table_find(table, keys[i]);
		task->version = hash_mix(task->version,
					 labels != NULL ? labels->stamp : 0);
	}
}

bool
tasks_look(const struct vm *vm, uintptr_t key, struct task *task)
{
	const struct host *host = current_host;
	const struct label_table *table = label_table_of(vm->global);
	if (host != NULL && host->next_task != NULL) {
		if (!host->look(vm, key, task))
			return false;
		add_label_stamps(table, task);
		return true;
	}
	const struct coroutine_labels *labels =
		table != NULL ? label_table_find(table, key) : NULL;
	if (labels == NULL || !vm_has_coroutine(vm, key) ||
	    !coroutine_has_yielded(vm, key))
		return false;
	*task = (struct task){
		key, hash_mix(coroutine_version(vm, key), labels->stamp),
		.coroutine = key};
	return true;
}

static bool
has_stayed(const struct vm *vm, const struct task *task)
{
	struct task now;
	return tasks_look(vm, task->key, &now) && now.version == task->version;
}

bool
tasks_record(const struct vm *vm, const struct task *task,
	     struct walker *walker, struct recorder *recorder,
	     struct sample_facts *facts)
{
	enum peek_mode mode =
		vm->mode == PEEK_BY_LOAD ? PEEK_BY_LOAD : peek_claim_copies();
	recorder_clear(recorder);
	/* Twice, since recording defines functions for good. */
	bool is_sound =
		walker_run_task(walker, mode, task) && has_stayed(vm, task);
	if (is_sound) {
		sample_labels_read(&recorder->labels, walker, task->key);
		recorder_add_marker(recorder, FRAME_STATE, STATE_PARKED);
		recorder_add_stack(recorder, &walker->vm, &walker->stack, 0);
	}
	peek_release_copies(mode);
	*facts = (struct sample_facts){
		STATE_PARKED, .is_truncated = walker->stack.facts.is_truncated,
		.leaf = walker->stack.facts.leaf + 1};
	return is_sound && has_stayed(vm, task);
}
