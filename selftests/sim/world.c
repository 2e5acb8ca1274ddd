// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Chance, time, reports, and memory that lasts as long as a world. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim.h"

/* So many events at one time mean that a node spins. */
#define LONGEST_STANDSTILL	1000000

struct event {
	u64 time;
	u64 order;
	void (*action)(void *argument);
	void *argument;
};

struct block {
	struct block *next;
	max_align_t memory[];
};

struct world world;
u64 sim_messages = 20000;
u64 sim_steps;

static u64 program_dice, weather_dice;
static struct block *blocks;
static struct event *events;
static size_t event_count, event_room;
static u64 event_order;
static u32 standstill;

void sim_note(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	printf("# ");
	vprintf(format, arguments);
	printf("\n");
	va_end(arguments);
	fflush(stdout);
}

void sim_fail(const char *file, int line, const char *what)
{
	sim_note("%s:%d: at %llu ns: %s", basename(file), line, world.now, what);
	abort();
}

u64 digest(u64 sum, u64 value)
{
	sum = (sum ^ value) * 0x9e3779b97f4a7c15ULL + 1;
	return sum ^ sum >> 29;
}

void random_seed(u64 seed)
{
	program_dice = digest(digest(0, seed), 1);
	weather_dice = digest(program_dice, 2);
}

static u64 roll(u64 *dice, u64 limit)
{
	return (__uint128_t)digest(digest(++*dice, 0), 0) * limit >> 64;
}

u64 random_below(u64 limit)
{
	return roll(&program_dice, limit);
}

bool chance(u32 thousandths)
{
	return thousandths && random_below(1000) < thousandths;
}

u64 weather_below(u64 limit)
{
	return roll(&weather_dice, limit);
}

bool strikes(u32 thousandths)
{
	return thousandths && weather_below(1000) < thousandths;
}

void *world_alloc(size_t size)
{
	struct block *block = calloc(1, sizeof(*block) + size);

	CHECK(block);
	block->next = blocks;
	blocks = block;
	return block->memory;
}

/* Makes room for one more in an array of @count. */
void *world_grow(void *array, size_t count, size_t size)
{
	if (is_power_of_2(count + 1))
		array = reallocarray(array, 2 * (count + 1), size);
	CHECK(array);
	return array;
}

static bool event_precedes(const struct event *a, const struct event *b)
{
	return a->time != b->time ? a->time < b->time : a->order < b->order;
}

void world_at(u64 time, void (*action)(void *), void *argument)
{
	struct event event = { max(time, world.now), event_order++, action, argument };
	size_t hole = event_count++;

	if (event_count > event_room) {
		event_room = 2 * event_count;
		events = reallocarray(events, event_room, sizeof(*events));
		CHECK(events);
	}
	for (; hole && event_precedes(&event, &events[(hole - 1) / 2]); hole = (hole - 1) / 2)
		events[hole] = events[(hole - 1) / 2];
	events[hole] = event;
}

static struct event event_pop(void)
{
	struct event first = events[0], last = events[--event_count];
	size_t hole = 0, child;

	for (; (child = 2 * hole + 1) < event_count; hole = child) {
		child += child + 1 < event_count &&
			 event_precedes(&events[child + 1], &events[child]);
		if (event_precedes(&last, &events[child]))
			break;
		events[hole] = events[child];
	}
	events[hole] = last;
	return first;
}

/* Return: false if nothing happens up to @limit. */
bool world_step(u64 limit)
{
	struct event event;

	if (!event_count || events[0].time > limit)
		return false;
	event = event_pop();
	standstill = event.time == world.now ? standstill + 1 : 0;
	CHECK(standstill < LONGEST_STANDSTILL);
	world.now = event.time;
	event.action(event.argument);
	return true;
}

void world_run(u64 duration)
{
	u64 end = world.now + duration;

	while (world_step(end))
		;
	world.now = end;
}

/* Everything completes, and what was under way arrives. */
void world_settle(void)
{
	RUN_UNTIL(!world.pending_sends && !world.pending_receives, 3600 * SECOND);
	world_run(10 * SECOND);
}

u64 world_total(enum udlink_counter_id id)
{
	u64 sum = 0;

	for (u32 i = 0; i < world.node_count; i++)
		sum += world.nodes[i]->stats[id];
	return sum;
}

/* Also checks that every operation completed, and that no node leaked. */
void world_end(void)
{
	struct block *block;

	for (u32 i = 0; i < world.node_count; i++)
		if (world.nodes[i]->running)
			node_crash(world.nodes[i]);
	CHECK(!world.pending_sends && !world.pending_receives);

	while (event_count)
		if (events[--event_count].action == packet_arrive)
			packet_free(events[event_count].argument);
	while ((block = blocks)) {
		blocks = block->next;
		free(block);
	}
	free(world.nodes);
	free(world.messages);
	world = (struct world){};
}
