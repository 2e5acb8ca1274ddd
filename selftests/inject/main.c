// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * inject [-s STRIDE] [-o SCENARIO,...] slab|page|usercopy|verbs...
 *
 * With a stride it fails only every STRIDE-th chance. INJECT_VERBOSE=1 logs the
 * stack of each fault. Lost memory is for kmemleak to find when the guest ends.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inject.h"
#include "kselftest.h"

/* A QP that is reset fails all the sends that it held. */
#define MAX_ERRORS_A_RUN 32
/* Filling a large pool is one allocation, over and over. */
#define SMALL_POOL "pool_low=1 pool_high=2"

struct test_port port;

static struct {
	const struct injector *injector;
	const struct scenario *scenario;
	unsigned int nth;
	unsigned int errors;
} run;

#define FAIL_RUN(format, ...) FAIL("%s, %s fault %u: " format, run.scenario->name, \
				   run.injector->name, run.nth, __VA_ARGS__)

bool fault_fired(void)
{
	return injector_fired(run.injector);
}

void excuse(const char *what, long error)
{
	const int *allowed = run.injector->errors;

	while (*allowed && *allowed != error)
		allowed++;
	if (!fault_fired())
		FAIL_RUN("before the fault, %s: %s", what, strerror(-error));
	if (!*allowed)
		FAIL_RUN("the wrong error from %s: %s", what, strerror(-error));
	if (++run.errors > MAX_ERRORS_A_RUN)
		FAIL_RUN("%s keeps failing: %s", what, strerror(-error));
}

/* ib_mad holds an address handle for a moment whenever it answers a query of ib_sa's. */
static long lasting_objects(void)
{
	long first = adapter_objects(&port), second;

	sleep_ms(QUIET_MS);
	second = adapter_objects(&port);
	return first < second ? first : second;
}

/* The next run has to make its address handles anew. */
static void empty_destination_cache(void)
{
	long age = tunable_get(&port, "dest_max_age_ms");

	tunable_set(&port, "dest_max_age_ms", 10);
	REQUIRE(EVENTUALLY(!port_counter(&port, "dest_cached")));
	tunable_set(&port, "dest_max_age_ms", age);
}

static bool holds_nothing(void)
{
	return port_is_unused(&port) && !atoi(file_text("/sys/module/udlink/refcnt")) &&
	       !text_field(file_text("/proc/self/status"), "VmPin");
}

static void check_for_leaks(long objects)
{
	if (!run.scenario->loads) {
		if (!EVENTUALLY(holds_nothing()))
			FAIL_RUN("%s", "the port, the module or a page is still in use");
		if (port_counter(&port, "dest_cached"))
			empty_destination_cache();
	}
	if (!EVENTUALLY(adapter_objects(&port) == objects))
		FAIL_RUN("the adapter has %ld objects, not %ld", adapter_objects(&port), objects);
}

/* Returns whether the fault came. */
static bool run_once(long objects)
{
	const struct injector *injector = run.injector;
	bool fired;

	run.errors = 0;
	if (run.scenario->prepare)
		run.scenario->prepare();
	injector->arm(injector, run.nth);
	run.scenario->run();
	check_for_leaks(objects);
	fired = fault_fired();

	while (injector->must_fire && !fault_fired()) {
		if (run.scenario->prepare)
			run.scenario->prepare();
		run.scenario->run();
		check_for_leaks(objects);
	}
	injector_disarm(injector);
	return fired;
}

static void load_for(const struct scenario *scenario)
{
	bool loaded = !access("/sys/module/udlink", F_OK);

	if (scenario->loads && loaded)
		REQUIRE(!shell("rmmod udlink"));
	if (scenario->loads || loaded)
		return;
	module_reload(SMALL_POOL);
	port = port_find(NEAR);
}

/* Returns how many faults came. */
static unsigned int sweep(unsigned int stride)
{
	const struct injector *injector = run.injector;
	unsigned int faults = 0, reported = 0;
	long objects;

	load_for(run.scenario);
	objects = lasting_objects();
	if (injector->begin)
		injector->begin(injector, run.scenario->loads ? text_of_all_modules() :
					  run.scenario->rc ? text_of_rc() : text_of_udlink());
	for (run.nth = 1; run_once(objects); run.nth += stride) {
		faults++;
		reported += run.errors > 0;
	}
	injector->end(injector);
	ksft_print_msg("%s, %s: %u faults, of which %u reached the program\n", run.scenario->name,
		       injector->name, faults, reported);
	return faults;
}

static bool is_listed(const char *list, const char *name)
{
	size_t len = strcspn(list, ",");

	return (len == strlen(name) && !strncmp(list, name, len)) ||
	       (list[len] && is_listed(list + len + 1, name));
}

int main(int argc, char **argv)
{
	unsigned int stride = 1, faults;
	const char *only = NULL;
	int option;

	while ((option = getopt(argc, argv, "s:o:")) != -1) {
		REQUIRE(option != '?');
		if (option == 's')
			stride = atoi(optarg);
		else
			only = optarg;
	}
	REQUIRE(stride && optind < argc);
	ksft_print_header();
	ksft_set_plan(argc - optind);
	module_reload(SMALL_POOL);
	port = port_find(NEAR);

	for (int i = optind; i < argc; i++) {
		run.injector = injector_find(argv[i]);
		faults = 0;
		for (run.scenario = scenarios; run.scenario->name; run.scenario++)
			if ((!only || is_listed(only, run.scenario->name)) &&
			    !(run.scenario->roce && fabric_is_ib()))
				faults += sweep(stride);
		ksft_test_result(faults, "%u %s faults do no harm\n", faults, argv[i]);
	}
	ksft_finished();
}
