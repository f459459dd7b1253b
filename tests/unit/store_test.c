/* The recorder, the store and its windows, against a model. */
#include "store_model.h"

#include <sched.h>

enum { ROOMY = 64 << 20, TIGHT = 256 << 10 };

enum { MANUAL_KEPT_MAX = 16, SCRAPES_KEPT_MAX = 4 };

static void
send(struct model *model, uint32_t count)
{
	while (count-- > 0) {
		model_sample(model, NS_PER_MS);
		model_collect(model);
	}
}

static void
check_exactly(struct model *model, struct view *view)
{
	struct report early;
	model_count_dropped(model);
	store_report(&model->store, model_window(model, view), &early);
	struct report report = model_check(model, view);
	assert_int_equal(early.samples, report.samples);
	assert_int_equal(early.overruns, report.overruns);
	assert_int_equal(report.samples, view->samples);
	assert_memory_equal(report.vmstate, view->vmstate,
			    sizeof(report.vmstate));
}

static void
take_random_step(struct model *model)
{
	uint64_t *seed = &model->seed;
	struct view *view = &model->views[draw(seed, model->view_count)];
	uint32_t step = draw(seed, 12);
	if (step < 2 && model->view_count < VIEWS_MAX) {
		enum profile_mode mode = draw(seed, MODE_COUNT);
		model_open(model, step == 0 ? ORIGIN_LUA : ORIGIN_SCRAPE, mode,
			   100000 + draw(seed, 5 * NS_PER_MS));
	} else if (step < 6 && view->running) {
		model_close(model, view);
	} else if (step == 6 && model_window(model, view) != NULL) {
		check_exactly(model, view);
	} else if (step == 7) {
		model_clean(model, draw(seed, 2) ? store_evict : model_sweep);
	} else if (step == 8) {
		recorder_restart(model->recorder, model->recorder->epoch);
	}
	for (uint32_t left = draw(seed, 30); left > 0; left--)
		model_sample(model, draw(seed, 8) * NS_PER_MS / 3);
	if (draw(seed, 2) == 0)
		model_collect(model);
}

/** Returns how many samples found no room. */
static uint64_t
run_at_random(uint64_t seed, size_t cap)
{
	struct model *model = model_new(seed, cap, 2 + seed % 4 * seed * 20);
	model_open(model, ORIGIN_LUA, MODE_STACK, NS_PER_MS);
	for (int i = 0; i < 200; i++) {
		take_random_step(model);
		assert_true(model->store.budget.used <= cap);
	}
	uint64_t dropped = 0;
	for (uint32_t i = 0; i < model->view_count; i++) {
		struct view *view = &model->views[i];
		const struct window *window = model_window(model, view);
		assert_true(window != NULL || !view->running);
		if (window != NULL) {
			check_exactly(model, view);
			dropped += window->report.dropped;
		}
	}
	model_delete(model);
	return dropped;
}

static void
overlapping_windows_each_get_their_samples(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 16; seed++)
		assert_int_equal(run_at_random(seed, ROOMY), 0);
}

static void
under_a_small_cap_every_loss_is_counted(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < 16; seed++)
		assert_int_not_equal(run_at_random(seed, seed * seed * 1000),
				     0);
}

static void
a_full_ring_loses_stacks_but_no_time(void **state)
{
	(void)state;
	struct model *model = model_new(1, ROOMY, 50);
	struct view *fine = model_open(model, ORIGIN_LUA, MODE_STACK, 300000),
		    *coarse = model_open(model, ORIGIN_SCRAPE, MODE_LEAF,
					 7 * NS_PER_MS);
	for (int i = 0; i < RING_SIZE / 100; i++)
		model_sample(model, NS_PER_MS);
	assert_int_not_equal(model_check(model, coarse).dropped, 0);
	uint64_t dropped = model_check(model, fine).dropped;
	assert_int_not_equal(dropped, 0);
	send(model, 100);
	assert_int_equal(model_check(model, fine).dropped, dropped);
	check_exactly(model, fine);
	model_delete(model);
}

static void
ever_new_functions_level_off_at_the_cap(void **state)
{
	(void)state;
	struct model *model = model_new(2, TIGHT, 10);
	struct view *view =
		model_open(model, ORIGIN_LUA, MODE_STACK, NS_PER_MS);
	for (int i = 0; i < 3000; i++, model->first_function += 10) {
		send(model, 3);
		model_clean(model, store_evict);
		assert_true(model->store.budget.used <= TIGHT);
	}
	assert_true(model->recorder->epoch > 2);
	struct report report = model_check(model, view);
	assert_in_range(report.dropped, 1, report.samples - 100);
	assert_non_null(strstr(report.warnings[0], FRAME_NAME_DROPPED));
	model_delete(model);
}

static void
a_refusal_makes_room_in_a_store_that_is_not_crowded(void **state)
{
	(void)state;
	struct model *model = model_new(3, ROOMY, 20);
	struct view *old =
		model_open(model, ORIGIN_SCRAPE, MODE_STACK, NS_PER_MS);
	send(model, 10);
	model_close(model, old);
	model_clean(model, store_evict);
	assert_non_null(model_window(model, old));
	assert_null(budget_new(&model->store.budget, ROOMY));
	model_clean(model, store_evict);
	assert_null(model_window(model, old));
	assert_false(model->store.budget.has_refused);
	model_delete(model);
}

static void
old_profiles_make_room_for_new_ones(void **state)
{
	(void)state;
	struct model *model = model_new(3, TIGHT, 20);
	struct view *held =
		model_open(model, ORIGIN_LUA, MODE_STACK, NS_PER_MS);
	send(model, 100);
	model_close(model, held);
	model_window(model, held)->reader_count++;
	while (model->view_count < VIEWS_MAX) {
		struct view *view =
			model_open(model, ORIGIN_LUA, MODE_STACK, NS_PER_MS);
		send(model, 200);
		model_close(model, view);
		model_clean(model, store_evict);
		assert_int_equal(model_check(model, view).dropped, 0);
	}
	assert_null(model_window(model, held + 1));
	assert_null(
		model_window(model, held + VIEWS_MAX - MANUAL_KEPT_MAX + 1));
	check_exactly(model, held);
	model_delete(model);
}

static void
a_latest_profile_that_fills_the_store_goes_after_a_while(void **state)
{
	(void)state;
	struct model *model = model_new(7, TIGHT, 20);
	struct view *full =
		model_open(model, ORIGIN_LUA, MODE_STACK, NS_PER_MS);
	send(model, 5000);
	model_close(model, full);
	struct view *early =
		model_open(model, ORIGIN_SCRAPE, MODE_STACK, NS_PER_MS);
	model_clean(model, store_evict);
	send(model, 300);
	assert_int_not_equal(model_check(model, early).dropped, 0);
	model_close(model, early);
	model_window(model, full)->opened_ns -= 61 * NS_PER_SECOND;
	model_clean(model, store_evict);
	assert_non_null(model_window(model, full));
	struct view *late =
		model_open(model, ORIGIN_SCRAPE, MODE_STACK, NS_PER_MS);
	model_clean(model, store_evict);
	assert_null(model_window(model, full));
	send(model, 300);
	assert_int_equal(model_check(model, late).dropped, 0);
	model_delete(model);
}

static void
only_so_many_profiles_are_kept(void **state)
{
	(void)state;
	struct model *model = model_new(4, ROOMY, 1);
	for (int i = 0; i < VIEWS_MAX; i++)
		model_close(model,
			    model_open(model,
				       i % 2 ? ORIGIN_SCRAPE : ORIGIN_HTTP,
				       MODE_COUNTERS, NS_PER_MS));
	model_clean(model, store_evict);
	for (int i = 0; i < VIEWS_MAX; i++) {
		int newer = (VIEWS_MAX - 1 - i) / 2;
		assert_int_equal(
			model_window(model, &model->views[i]) != NULL,
			newer < (i % 2 ? SCRAPES_KEPT_MAX : MANUAL_KEPT_MAX));
	}
	model_delete(model);
}

/** The sampler runs on throughout, so it sends no definition twice. */
static void
functions_first_seen_in_a_full_store_show_once_there_is_room(void **state)
{
	(void)state;
	struct model *model = model_new(5, TIGHT, 20);
	struct view *full =
		model_open(model, ORIGIN_SCRAPE, MODE_STACK, NS_PER_MS);
	send(model, 5000);
	model->first_function = 1000;
	model->function_count = 80;
	send(model, 1000);
	assert_int_not_equal(model_check(model, full).dropped, 0);
	struct view *next =
		model_open(model, ORIGIN_SCRAPE, MODE_LEAF, NS_PER_MS);
	model_close(model, full);
	model_clean(model, store_evict);
	send(model, 1000);
	assert_int_equal(model_check(model, next).dropped, 0);
	model_delete(model);
}

static _Atomic bool is_sending;

static void *
read_and_sweep(void *argument)
{
	struct model *model = argument;
	struct window_mark mark = {0};
	uint64_t *total = calloc(1, sizeof(*total));
	for (bool is_last = false; !is_last;) {
		is_last = !is_sending;
		model_collect(model);
		struct profile part;
		profile_create(&part);
		store_export(&model->store, model->store.windows, &mark, &part,
			     &(struct error){0});
		for (uint32_t i = 0; i < part.sample_count; i++)
			*total += part.samples[i].count;
		profile_destroy(&part);
		model_clean(model, model_sweep);
	}
	return total;
}

static void *
keep_collecting(void *model)
{
	while (is_sending) {
		model_collect(model);
		sched_yield();
	}
	return NULL;
}

static void
snapshots_and_sweeps_run_beside_sampling(void **state)
{
	(void)state;
	struct model *model = model_new(6, ROOMY, 2000);
	struct view *view =
		model_open(model, ORIGIN_LUA, MODE_STACK, NS_PER_MS);
	pthread_t collector, reader;
	is_sending = true;
	assert_false(pthread_create(&collector, NULL, keep_collecting, model));
	assert_false(pthread_create(&reader, NULL, read_and_sweep, model));
	for (int i = 0; i < 10000; i++)
		model_sample(model, NS_PER_MS);
	is_sending = false;
	void *total;
	pthread_join(collector, NULL);
	pthread_join(reader, &total);
	assert_int_equal(*(uint64_t *)total, view->count);
	free(total);
	check_exactly(model, view);
	model_delete(model);
}

/** As when the VM's thread is held in the handler while a segment is cut. */
static void
a_sample_that_comes_late_is_in_the_next_span(void **state)
{
	(void)state;
	struct model *model = model_new(1, ROOMY, 10);
	struct window *history =
		model_window(model, model_open(model, ORIGIN_HISTORY,
					       MODE_COUNTERS, NS_PER_MS));
	history->keep_ns = 60 * NS_PER_SECOND;
	int64_t began_ns = history->report.started_ns,
		cut_ns = began_ns + 15 * NS_PER_MS;
	struct history_span spans[] = {
		{began_ns, cut_ns, .is_steady = true},
		{cut_ns, cut_ns + 15 * NS_PER_MS, .is_steady = true}};
	usleep(40000);
	for (size_t i = 0; i < lengthof(spans); i++) {
		struct profile profile;
		struct error error;
		profile_create(&profile);
		assert_int_equal(store_export_span(&model->store, history,
						   spans[i], &profile, &error),
				 0);
		assert_int_equal(profile.report.samples, i);
		profile_destroy(&profile);
		recorder_send(model->recorder, (struct sample_facts){0},
			      history->opened_ns, NS_PER_MS);
	}
	model_delete(model);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(overlapping_windows_each_get_their_samples),
		cmocka_unit_test(under_a_small_cap_every_loss_is_counted),
		cmocka_unit_test(a_full_ring_loses_stacks_but_no_time),
		cmocka_unit_test(ever_new_functions_level_off_at_the_cap),
		cmocka_unit_test(
			a_refusal_makes_room_in_a_store_that_is_not_crowded),
		cmocka_unit_test(old_profiles_make_room_for_new_ones),
		cmocka_unit_test(
			a_latest_profile_that_fills_the_store_goes_after_a_while),
		cmocka_unit_test(only_so_many_profiles_are_kept),
		cmocka_unit_test(
			functions_first_seen_in_a_full_store_show_once_there_is_room),
		cmocka_unit_test(a_sample_that_comes_late_is_in_the_next_span),
		cmocka_unit_test(snapshots_and_sweeps_run_beside_sampling),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
