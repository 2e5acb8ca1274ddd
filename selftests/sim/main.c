// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs the cases, each in a process of its own, and prints TAP. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sim.h"

static const char usage[] =
	"usage: udlink_sim [--seed N] [--messages N] [CASE...]\n"
	"A CASE is any part of a case's name. --messages sizes the random cases.\n";

static u64 seed = 1;

static bool case_passes(const struct sim_case *test)
{
	pid_t child = fork();
	int status;

	if (!child) {
		random_seed(seed);
		test->run();
		world_end();
		exit(EXIT_SUCCESS);
	}
	if (child > 0 && waitpid(child, &status, 0) == child && !status)
		return true;
	sim_note("to repeat: udlink_sim --seed %llu --messages %llu %s", seed, sim_messages,
		 test->name);
	return false;
}

static bool case_chosen(const struct sim_case *test, char **names)
{
	for (char **name = names; *name; name++)
		if (strstr(test->name, *name))
			return true;
	return !*names;
}

static bool parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "messages", required_argument, NULL, 'm' },
		{}
	};
	char *end;
	int option;

	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1) {
		if (option == '?')
			return false;
		*(option == 's' ? &seed : &sim_messages) = strtoull(optarg, &end, 0);
		if (end == optarg || *end)
			return false;
	}
	return true;
}

int main(int argc, char **argv)
{
	const struct sim_case *const groups[] = {
		session_cases, flow_cases, rate_cases, match_cases, rail_cases, channel_cases,
		promise_cases, straight_cases, atomic_cases, access_cases, hostile_cases,
		traffic_cases, storm_cases,
	};
	u32 count = 0, failures = 0;
	bool passed;

	if (!parse_options(argc, argv)) {
		fputs(usage, stderr);
		return 2;
	}
	setlinebuf(stdout);
	printf("TAP version 13\n# seed %llu\n", seed);

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		for (const struct sim_case *test = groups[i]; test->name; test++) {
			if (!case_chosen(test, argv + optind))
				continue;
			passed = case_passes(test);
			failures += !passed;
			printf("%s %u %s\n", passed ? "ok" : "not ok", ++count, test->name);
		}
	}
	printf("1..%u\n", count);
	return failures || !count;
}
