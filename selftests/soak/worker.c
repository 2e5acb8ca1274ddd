// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A worker's endpoints, and its account of their operations. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "soak.h"

#define LONGEST_LIFE_MS	(8000 * board->slowness)
#define FORK_EVERY_MS	(700 * board->slowness)
#define WAIT_US		20000
/* Longer than any timeout of an operation, and than any stop of a process. */
#define HANG_MS		(2 * DEADLINE_MS * board->slowness)

const struct service *service_of(unsigned int worker)
{
	static const struct service *const services[SERVICES] = {
		&datagram_service, &mad_service, &message_service, &access_service,
	};

	return services[worker / 2];
}

const struct whereabouts *partner_of(const struct worker *worker)
{
	return &board->workers[worker->index ^ 1].whereabouts;
}

struct udlink_addr partner_addr(const struct worker *worker, int family)
{
	struct udlink_addr addr = { .lid = partner_of(worker)->lid };

	if (!fabric_is_ib())
		addr = addr_of_node(board->host, family);
	addr.qpn = partner_of(worker)->qpn;
	return addr;
}

void worker_verified(const struct worker *worker, enum flow flow)
{
	board->workers[worker->index].verified[flow]++;
}

static bool is_among(const int *errors, int error)
{
	while (*errors && *errors != error)
		errors++;
	return *errors;
}

void worker_check_error(const struct worker *worker, int error)
{
	static const int of_the_node[] = {
		-ENODEV, -ENETDOWN, -ENETUNREACH, -EHOSTUNREACH, -EADDRNOTAVAIL, -EIO, 0
	};

	board->workers[worker->index].last_error = error;
	if (!is_among(of_the_node, error) && !is_among(worker->service->errors, error))
		FAIL("worker %u got an error that nothing explains: %s", worker->index,
		     strerror(-error));
}

struct operation *worker_prepare(struct worker *worker, uint32_t type)
{
	for (unsigned int i = 0; i < WINDOW; i++) {
		if (worker->window[i].number)
			continue;
		worker->window[i] = (struct operation){ ++worker->last_number, type, now_ms(), 0 };
		return &worker->window[i];
	}
	return NULL;
}

bool worker_began(struct worker *worker, struct operation *operation, int result)
{
	if (result) {
		worker_check_error(worker, result);
		operation->number = 0;
		return false;
	}
	worker->under_way++;
	board->submitted++;
	return true;
}

static void account_for(struct worker *worker, const struct udlink_completion *completion)
{
	struct operation *operation = worker->window;

	while (operation->number != completion->user_data)
		if (++operation == worker->window + WINDOW)
			FAIL("worker %u: operation %lu is not under way, yet completed with %d",
			     worker->index, completion->user_data, completion->status);
	REQUIRE(operation->type == completion->type);
	if (worker->service->completed)
		worker->service->completed(worker, operation, completion);
	operation->number = 0;
	worker->under_way--;
	board->fates[completion->status ? FAILED : SUCCEEDED]++;
}

static void check_for_hangs(const struct worker *worker)
{
	int64_t now = now_ms();

	for (unsigned int i = 0; i < WINDOW; i++)
		if (worker->window[i].number && now - worker->window[i].began > HANG_MS)
			FAIL("worker %u: an operation of type %u and detail %u hangs", worker->index,
			     worker->window[i].type, (unsigned int)worker->window[i].detail);
}

static void publish(const struct worker *worker)
{
	struct whereabouts *whereabouts = &board->workers[worker->index].whereabouts;
	struct udlink_port_info info;

	if (udlink_query_port(worker->endpoint, 0, &info))
		return;
	whereabouts->qpn = info.qpn;
	whereabouts->lid = info.lid;
	if (worker->service->id == UDLINK_SERVICE_MESSAGE)
		udlink_msg_local_address(worker->endpoint, &whereabouts->address);
}

/* Returns false once the endpoint has reported its end. */
static bool reap(struct worker *worker)
{
	struct udlink_completion batch[WINDOW];
	int count = udlink_wait(worker->endpoint, batch, WINDOW, WAIT_US);
	bool failures = false;

	if (count == -ENODEV)
		return false;
	REQUIRE(count >= 0 || count == -EINTR);
	for (int i = 0; i < count; i++) {
		if (batch[i].type == UDLINK_CQE_EVENT) {
			publish(worker);
		} else if (batch[i].type > UDLINK_CQE_EVENT) {
			worker->service->arrived(worker, &batch[i]);
		} else if (batch[i].type != UDLINK_OP_CANCEL) {
			if (batch[i].status)
				worker_check_error(worker, batch[i].status);
			failures |= batch[i].status;
			/* A silent answer has no number, and completes only if it fails. */
			if (batch[i].user_data || !batch[i].status)
				account_for(worker, &batch[i]);
		}
	}
	/* Refusals come at once, and would take the processors from the repair. */
	if (failures)
		sleep_ms(5);
	return true;
}

/* The child holds the descriptor for a while, and makes every buffer copy-on-write. */
static void fork_a_child(const struct worker *worker)
{
	board->forks++;
	if (MUST(fork()))
		return;
	if (udlink_flush(worker->endpoint) != -EPERM)
		board->fork_misbehaved = true;
	sleep_ms(random() % FORK_EVERY_MS);
	_exit(0);
}

/* Every other endpoint sees its operations to their end. The rest just close. */
static void use_endpoint(struct worker *worker)
{
	int64_t end = now_ms() + random() % LONGEST_LIFE_MS, next_fork = now_ms();
	bool abrupt = random() % 2, ending;

	publish(worker);
	do {
		ending = board->finish || now_ms() > end;
		if (ending && abrupt && !board->finish)
			return;
		worker->service->submit(worker, ending);
		if (!reap(worker)) {
			board->fates[CUT_OFF] += worker->under_way;
			return;
		}
		check_for_hangs(worker);
		if (now_ms() > next_fork) {
			fork_a_child(worker);
			next_fork = now_ms() + FORK_EVERY_MS;
		}
	} while (!ending || worker->under_way);
}

/* Endpoints differ in how they wait and whether they stay within the node. Some rings overflow. */
static int try_open(struct worker *worker)
{
	struct udlink_options options;

	udlink_options_init(&options, sizeof(options));
	options.device = !fabric_is_ib() ? "rxe0" : worker->index % 2 ? "vhca1" : "vhca0";
	options.flags = random() % 4 ? 0 : UDLINK_OPEN_THREAD;
	if (worker->service->id == UDLINK_SERVICE_MESSAGE && random() % 2)
		options.flags |= UDLINK_OPEN_NO_LOCAL;
	options.poll_us = random() % 2 ? 0 : 50;
	options.sq_entries = 2 * WINDOW;
	options.cq_entries = random() % 2 ? 4 : 4 * WINDOW;
	options.rx_depth = UDLINK_MIN_RX_DEPTH;
	return udlink_open(worker->service->id, &options, &worker->endpoint);
}

void worker_main(void *index)
{
	srandom(random() + getpid());
	signal(SIGCHLD, SIG_IGN);
	while (!board->finish) {
		struct worker worker = {
			.index = (uintptr_t)index,
			.service = service_of((uintptr_t)index),
			.name = ++board->names,
		};
		int error = try_open(&worker);

		if (!error && worker.service->opened)
			error = worker.service->opened(&worker);
		if (error) {
			board->workers[worker.index].last_error = error;
			sleep_ms(100);
		} else {
			board->workers[worker.index].endpoints++;
			board->workers[worker.index].open_endpoint = worker.name;
			use_endpoint(&worker);
			board->workers[worker.index].open_endpoint = 0;
		}
		udlink_close(worker.endpoint);
	}
}
