// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The kernel's own fault injection, and vhca's. A task's fail-nth would miss
 * udlink's workers, so calls are picked by their stack instead.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inject.h"

#define DEBUGFS "/sys/kernel/debug/"
/* Where x86-64 maps modules, with no address randomization. */
#define MODULES_START 0xffffffffa0000000UL
/* See slab_arm(). It has to outlive this process, as the kernel's count does. */
#define SLAB_COUNT_FILE "/run/failslab-count"
/* The others come from a long reply, soft-RoCE's socket for a QP, and the program's own page. */
#define OUT_OF_MEMORY { -ENOMEM, -ENOBUFS, -ENFILE, -EFAULT }

static void set(const struct injector *injector, const char *name, unsigned long value)
{
	char text[24];

	sprintf(text, "%lu", value);
	MUST(file_write(text, "%s/%s", injector->folder, name));
}

bool injector_fired(const struct injector *injector)
{
	return !atoi(file_text("%s/times", injector->folder));
}

void injector_disarm(const struct injector *injector)
{
	set(injector, "times", 0);
}

struct text_range text_of_udlink(void)
{
	const char *line = strstr(file_text("/proc/modules"), "udlink ");
	unsigned long size, start;

	REQUIRE(line && sscanf(line, "udlink %lu %*s %*s %*s %lx", &size, &start) == 2);
	return (struct text_range){ start, start + size };
}

struct text_range text_of_all_modules(void)
{
	return (struct text_range){ MODULES_START, ULONG_MAX };
}

/* The files of kernel/message/rc/ are linked side by side. */
struct text_range text_of_rc(void)
{
	const char *ends = "grep -E ' [tT] udlink_(rc|verbs)_\\w+\\s' /proc/kallsyms | sort | sed -n '1p;$p'";
	FILE *symbols = popen(ends, "re");
	struct text_range range;

	REQUIRE(symbols && fscanf(symbols, "%lx %*[^\n] %lx", &range.start, &range.end) == 2);
	pclose(symbols);
	range.end += getpagesize();
	return range;
}

/* kmemleak follows every allocation with one of its own, and survives its failure. */
static struct text_range text_of_kmemleak(void)
{
	static struct text_range range;
	FILE *symbols;

	if (range.end)
		return range;
	symbols = popen("grep -A1 -m1 ' __alloc_object$' /proc/kallsyms", "re");
	REQUIRE(symbols && fscanf(symbols, "%lx %*s %*s %lx", &range.start, &range.end) == 2);
	pclose(symbols);
	return range;
}

static void filter_stacks(const struct injector *self, struct text_range required,
			  struct text_range rejected)
{
	set(self, "require-start", required.start);
	set(self, "require-end", required.end);
	set(self, "reject-start", rejected.start);
	set(self, "reject-end", rejected.end);
}

static void kernel_begin(const struct injector *self, struct text_range range)
{
	injector_disarm(self);
	filter_stacks(self, range, text_of_kmemleak());
	set(self, "verbose", getenv("INJECT_VERBOSE") ? 2 : 0);
	set(self, "probability", 100);
}

static void kernel_end(const struct injector *self)
{
	set(self, "probability", 0);
	set(self, "interval", 1);
	set(self, "space", 0);
	filter_stacks(self, (struct text_range){ 0, ULONG_MAX }, (struct text_range){});
}

/* A copy uses up 1 of the space, and so does a page. */
static void space_arm(const struct injector *self, unsigned int nth)
{
	set(self, "space", nth);
	set(self, "times", 1);
}

static void slab_begin(const struct injector *self, struct text_range range)
{
	kernel_begin(self, range);
	set(self, "ignore-gfp-wait", 0);
}

/*
 * An object uses up its size, so space cannot count objects. The interval can: it
 * divides a count that no file shows or resets, but that equals the interval once
 * the fault has fired. An interval of 1 leaves the count alone.
 */
static void slab_arm(const struct injector *self, unsigned int nth)
{
	unsigned long count = access(SLAB_COUNT_FILE, F_OK) ? 0 : atol(file_text(SLAB_COUNT_FILE));
	FILE *file = fopen(SLAB_COUNT_FILE, "we");

	REQUIRE(file);
	count += nth;
	fprintf(file, "%lu\n", count > 1 ? count : 0);
	fclose(file);
	set(self, "interval", count);
	set(self, "times", 1);
}

static void pages_begin(const struct injector *self, struct text_range range)
{
	slab_begin(self, range);
	set(self, "ignore-gfp-highmem", 0);
	set(self, "min-order", 0);
}

static void verbs_arm(const struct injector *self, unsigned int nth)
{
	set(self, "skip", nth - 1);
	set(self, "times", 1);
}

static void verbs_end(const struct injector *self)
{
	set(self, "skip", 0);
}

static const struct injector injectors[] = {
	{
		.name = "slab",
		.errors = OUT_OF_MEMORY,
		.folder = DEBUGFS "failslab",
		.begin = slab_begin,
		.arm = slab_arm,
		.must_fire = true,
		.end = kernel_end,
	}, {
		.name = "page",
		.errors = OUT_OF_MEMORY,
		.folder = DEBUGFS "fail_page_alloc",
		.begin = pages_begin,
		.arm = space_arm,
		.end = kernel_end,
	}, {
		.name = "usercopy",
		.errors = { -EFAULT },
		.folder = DEBUGFS "fail_usercopy",
		.begin = kernel_begin,
		.arm = space_arm,
		.end = kernel_end,
	}, {
		.name = "verbs",
		.errors = { -ENOMEM, -EIO },
		.folder = DEBUGFS "vhca/vhca0/faults/any_verb",
		.arm = verbs_arm,
		.end = verbs_end,
	},
};

const struct injector *injector_find(const char *name)
{
	for (size_t i = 0; i < sizeof(injectors) / sizeof(injectors[0]); i++)
		if (!strcmp(injectors[i].name, name))
			return &injectors[i];
	FAIL("no fault is named %s", name);
}
