/*
 * Lists parked tasks and records their stacks: the host's, or else coroutines
 * inside with_labels. Any thread, while the VM runs on.
 */
#pragma once

#include "reading/capture/recorder.h"
#include "reading/capture/walker.h"

/** As a host's next_task(). */
uintptr_t
tasks_next(const struct vm *vm, struct task_cursor *cursor);

/** As a host's look(). */
bool
tasks_look(const struct vm *vm, uintptr_t key, struct task *task);

/**
 * Puts the task's stack and labels into the recorder. False if it has not
 * stayed parked meanwhile. `vm` reads memory afresh each time.
 */
bool
tasks_record(const struct vm *vm, const struct task *task,
	     struct walker *walker, struct recorder *recorder,
	     struct sample_facts *facts);
