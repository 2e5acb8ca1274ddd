// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Runs a fuzzer's rounds, and checks that each leaves the module as it found it. */
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "kselftest.h"

#define USAGE "usage: fuzz_module [--seed N] [--rounds N] [--seconds N] ioctls|rings|packets..."

struct test_port ports[2];
struct score score;

static const struct fuzzer {
	const char *name;
	void (*round)(enum udlink_service service);
} fuzzers[] = {
	{ "ioctls", fuzz_ioctls },
	{ "rings", fuzz_rings },
	{ "packets", fuzz_packets },
};

static unsigned long first_seed = 1, most_rounds = ULONG_MAX, most_seconds = INT_MAX;

static void check_still_works(void)
{
	struct udlink_endpoint *near = endpoint_open(&ports[NEAR], UDLINK_SERVICE_DATAGRAM);
	struct udlink_endpoint *far = endpoint_open(&ports[FAR], UDLINK_SERVICE_DATAGRAM);
	struct udlink_addr to = endpoint_addr(far, &ports[FAR]);
	struct echo *echo = echo_start(far);

	dgram_round_trip(near, &to, UDLINK_MAD_SIZE);
	REQUIRE(!echo_stop(echo));
	udlink_close(near);
}

/* A round leaves messages that nobody will take, and their endpoints would linger. */
static bool round_is_over(void)
{
	MUST(file_write("1", "/sys/module/udlink/parameters/drop_lingering"));
	return port_is_unused(&ports[NEAR]) && port_is_unused(&ports[FAR]);
}

static void run(const struct fuzzer *fuzzer)
{
	int64_t end = now_ms() + most_seconds * 1000;
	unsigned long rounds;

	score = (struct score) {};
	for (rounds = 0; rounds < most_rounds && now_ms() < end; rounds++) {
		char note[64];

		/* In the kernel's log, it stands before any report that the round causes. */
		sprintf(note, "fuzz: %s, seed %lu\n", fuzzer->name, first_seed + rounds);
		MUST(file_write(note, "/dev/kmsg"));
		dice_seed(first_seed + rounds);
		fuzzer->round(service_of(first_seed + rounds));
		REQUIRE(EVENTUALLY(round_is_over()));
	}
	check_still_works();

	/* A fuzzer whose inputs all pass, or all fail, has tested little. */
	ksft_test_result(score.accepted > score.inputs / 20 && score.refused > score.inputs / 100,
			 "%s: %lu rounds, %lu inputs, %lu accepted, %lu refused\n", fuzzer->name,
			 rounds, score.inputs, score.accepted, score.refused);
}

static const struct fuzzer *fuzzer_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(fuzzers); i++)
		if (!strcmp(name, fuzzers[i].name))
			return &fuzzers[i];
	FAIL(USAGE);
}

static void parse_options(int argc, char **argv)
{
	static const struct option options[] = {
		{ .name = "seed", .has_arg = required_argument },
		{ .name = "rounds", .has_arg = required_argument },
		{ .name = "seconds", .has_arg = required_argument },
		{}
	};
	unsigned long *values[] = { &first_seed, &most_rounds, &most_seconds };
	int option, index;
	char *end;

	while (!(option = getopt_long(argc, argv, "", options, &index))) {
		*values[index] = strtoul(optarg, &end, 0);
		if (*end)
			FAIL(USAGE);
	}
	if (option != -1 || optind == argc)
		FAIL(USAGE);
}

int main(int argc, char **argv)
{
	parse_options(argc, argv);
	if (fabric_is_ib())
		REQUIRE(!shell("vhca configure"));
	ports[NEAR] = port_find(NEAR);
	ports[FAR] = port_find(FAR);
	arena_create();

	ksft_print_header();
	ksft_set_plan(argc - optind);
	while (optind < argc)
		run(fuzzer_named(argv[optind++]));
	ksft_finished();
}
