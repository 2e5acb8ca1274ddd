// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * soak SECONDS [DISTURBANCE]
 *
 * The supervisor. It goes through the disturbances in a new order each round, for
 * at least one round, and waits after each until all traffic flows again.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "kselftest.h"
#include "soak.h"

#define ALL_FLOWS	((1U << FLOWS) - 1)
#define ON_QP1		(1U << SHARED_MADS | 1U << RMPP_MADS)
#define VHCA		"/sys/kernel/debug/vhca/%s/"
/* A small cache and pool keep both turning over. */
#define PARAMETERS	"pool_low=2 pool_high=8 dest_cache_size=12"
#define LONGEST_OUTAGE_MS 1000

struct board *board;

static const char * const flow_names[FLOWS] = {
	"datagrams", "replies on QP1", "replies on an endpoint's own QP", "RMPP replies",
	"RMPP replies on an endpoint's own QP", "messages", "accesses",
};

static struct test_port ports[2];
static pid_t workers[WORKERS];
static long idle_objects;

static void worker_start(unsigned int index)
{
	workers[index] = child_start(worker_main, (void *)(uintptr_t)index);
}

static void worker_kill(unsigned int index)
{
	int status;

	board->workers[index].open_endpoint = 0;
	MUST(kill(workers[index], SIGKILL));
	MUST(waitpid(workers[index], &status, 0));
	if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL)
		FAIL("worker %u had failed", index);
}

static bool has_advanced(unsigned int worker, enum flow flow, long since)
{
	if (waitpid(-1, NULL, WNOHANG))
		FAIL("a worker has failed");
	return board->workers[worker].verified[flow] > since;
}

static bool advances(unsigned int worker, enum flow flow, long since)
{
	for (unsigned int i = 0; i < board->slowness; i++)
		if (EVENTUALLY(has_advanced(worker, flow, since)))
			return true;
	return false;
}

static void fail_stuck(unsigned int worker, enum flow flow, const char *after)
{
	shell("grep -r . /proc/%d/stack %s/counters/ | grep -v ':0$' | sed 's/^/# /'",
	      workers[worker], ports[worker % 2].sysfs);
	FAIL("no %s for worker %u after %s; its last error was: %s", flow_names[flow], worker, after,
	     strerror(-board->workers[worker].last_error));
}

static void await_traffic(const char *after, unsigned int flows)
{
	long before[WORKERS][FLOWS];

	for (unsigned int worker = 0; worker < WORKERS; worker++)
		for (enum flow flow = 0; flow < FLOWS; flow++)
			before[worker][flow] = board->workers[worker].verified[flow];

	for (unsigned int worker = 0; worker < WORKERS; worker++)
		for (enum flow flow = 0; flow < FLOWS; flow++)
			if (flows & service_of(worker)->flows & 1U << flow &&
			    !advances(worker, flow, before[worker][flow] + WINDOW))
				fail_stuck(worker, flow, after);
}

static long objects_on_both_sides(void)
{
	return adapter_objects(&ports[NEAR]) + adapter_objects(&ports[FAR]);
}

static void find_ports(void)
{
	ports[NEAR] = port_find(NEAR);
	ports[FAR] = port_find(FAR);
}

static void load(void)
{
	module_reload(PARAMETERS);
	find_ports();
}

static bool unloads_clean(void)
{
	return EVENTUALLY(port_is_unused(&ports[NEAR]) && port_is_unused(&ports[FAR]) &&
			  !atoi(file_text("/sys/module/udlink/refcnt"))) &&
	       !shell("rmmod udlink") && objects_on_both_sides() <= idle_objects;
}

static struct test_port *any_port(void)
{
	return &ports[random() % 2];
}

static void outage(void)
{
	sleep_ms(random() % LONGEST_OUTAGE_MS);
}

static void renew(struct test_port *port)
{
	port_remove(port);
	outage();
	port_renew(port);
	find_ports();
}

/* Soft-RoCE breaks QP1 when its link or source address goes, and ib_mad never mends it. */
static void recover_from(const char *disturbance)
{
	if (fabric_is_ib())
		return;
	await_traffic(disturbance, ALL_FLOWS & ~ON_QP1);
	renew(&ports[NEAR]);
}

static void kill_workers(void)
{
	for (unsigned int service = 0; service < SERVICES; service++) {
		unsigned int index = 2 * service + random() % 2;

		worker_kill(index);
		worker_start(index);
	}
}

static void stop_workers(void)
{
	unsigned int side = random() % 2;

	for (unsigned int index = side; index < WORKERS; index += 2)
		MUST(kill(workers[index], SIGSTOP));
	outage();
	for (unsigned int index = side; index < WORKERS; index += 2)
		MUST(kill(workers[index], SIGCONT));
}

static void flap_link(void)
{
	struct test_port *port = any_port();

	port_set_link(port, false);
	outage();
	port_set_link(port, true);
	recover_from("a flap");
}

static void move_to_host(unsigned int host)
{
	unsigned int old = board->host;

	board->host = host;
	REQUIRE(!shell("ip addr del 192.0.2.%u/24 dev eth0; ip addr del 2001:db8::%u/64 dev eth0",
		       old, old));
	REQUIRE(!shell("ip addr add 192.0.2.%u/24 dev eth0; ip addr add 2001:db8::%u/64 dev eth0",
		       host, host));
}

static void change_address(void)
{
	static unsigned int changes;

	if (fabric_is_ib()) {
		REQUIRE(!shell("vhca-console 'Baselid \"host%ld\"[1] %u' >/dev/null", random() % 2,
			       100 + changes++ % 1000));
		return;
	}
	move_to_host(100 + changes++ % 100);
	await_traffic("a move to a new address", ALL_FLOWS & ~ON_QP1);
	move_to_host(this_node());
	recover_from("a move back");
}

static void replace_device(void)
{
	renew(any_port());
}

static void reload_module(void)
{
	for (unsigned int index = 0; index < WORKERS; index++)
		worker_kill(index);
	REQUIRE(unloads_clean());
	load();
	for (unsigned int index = 0; index < WORKERS; index++)
		worker_start(index);
}

static void set_packet_faults(const char *adapter, const char *percent)
{
	MUST(file_write("1", VHCA "spare_mads", adapter));
	MUST(file_write(percent, VHCA "faults/drop/percent", adapter));
	MUST(file_write(percent, VHCA "faults/reorder/percent", adapter));
	MUST(file_write(percent, VHCA "faults/send_error/percent", adapter));
}

static void damage_packets(void)
{
	const char *adapter = any_port()->info.ibdev;

	set_packet_faults(adapter, "3");
	await_traffic("packets began to be lost", ALL_FLOWS & ~ON_QP1);
	set_packet_faults(adapter, "0");
}

static struct disturbance {
	const char *name;
	void (*cause)(void);
	bool needs_vhca;
	unsigned int times;
} disturbances[] = {
	{ .name = "kills", .cause = kill_workers },
	{ .name = "stops", .cause = stop_workers },
	{ .name = "link flaps", .cause = flap_link },
	{ .name = "changes of address", .cause = change_address },
	{ .name = "replaced devices", .cause = replace_device },
	{ .name = "reloads", .cause = reload_module },
	{ .name = "spells of lost and failed packets", .cause = damage_packets, .needs_vhca = true },
};

static void disturb_in_turn(const char *only)
{
	for (unsigned int i = 0; i < COUNT(disturbances); i++) {
		struct disturbance *other = &disturbances[i + random() % (COUNT(disturbances) - i)];
		struct disturbance chosen = *other;

		*other = disturbances[i];
		if ((fabric_is_ib() || !chosen.needs_vhca) && strstr(chosen.name, only)) {
			chosen.cause();
			chosen.times++;
			await_traffic(chosen.name, ALL_FLOWS);
		}
		disturbances[i] = chosen;
	}
}

static void report(void)
{
	long endpoints = 0;

	for (unsigned int worker = 0; worker < WORKERS; worker++)
		endpoints += board->workers[worker].endpoints;
	for (unsigned int i = 0; i < COUNT(disturbances); i++)
		if (disturbances[i].times)
			ksft_print_msg("%u %s\n", disturbances[i].times, disturbances[i].name);
	ksft_print_msg("%ld endpoints, %ld forks\n", endpoints, board->forks);
	ksft_print_msg("%ld operations: %ld succeeded, %ld failed, %ld cut off by ENODEV\n",
		       board->submitted, board->fates[SUCCEEDED], board->fates[FAILED],
		       board->fates[CUT_OFF]);
	for (enum flow flow = 0; flow < FLOWS; flow++) {
		long sum = 0;

		for (unsigned int worker = 0; worker < WORKERS; worker++)
			sum += board->workers[worker].verified[flow];
		ksft_print_msg("%ld %s checked\n", sum, flow_names[flow]);
	}
}

int main(int argc, char **argv)
{
	int64_t end = now_ms() + (argc > 1 ? atol(argv[1]) * 1000 : 0);
	bool finished = true;

	ksft_print_header();
	ksft_set_plan(3);
	srandom(end);
	board = shared_alloc(sizeof(*board));
	board->host = this_node();
	board->slowness = strcmp(getenv("UDLINK_KERNEL") ?: "", "debug") ? 1 : 4;
	load();
	REQUIRE(!shell("rmmod udlink"));
	idle_objects = objects_on_both_sides();
	load();

	for (unsigned int index = 0; index < WORKERS; index++)
		worker_start(index);
	await_traffic("the start", ALL_FLOWS);
	do {
		disturb_in_turn(argc > 2 ? argv[2] : "");
	} while (now_ms() < end);

	board->finish = true;
	for (unsigned int index = 0; index < WORKERS; index++)
		finished &= child_passed(workers[index]);
	report();
	ksft_test_result(finished, "each operation completed once, or its endpoint said why not\n");
	ksft_test_result(!board->fork_misbehaved, "no forked child could use an endpoint\n");
	ksft_test_result(unloads_clean(), "nothing is left in use\n");
	ksft_finished();
}
