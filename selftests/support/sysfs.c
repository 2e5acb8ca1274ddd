// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support.h"

const char *file_text(const char *path_format, ...)
{
	static _Thread_local size_t size;
	static _Thread_local char *text;
	char path[PATH_MAX];
	va_list args;
	ssize_t len;
	FILE *file;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	file = fopen(path, "re");
	if (!file)
		FAIL("%s: %m", path);
	len = getdelim(&text, &size, '\0', file);
	if (ferror(file))
		FAIL("%s: %m", path);
	fclose(file);
	if (len <= 0)
		return "";
	if (text[len - 1] == '\n')
		text[len - 1] = '\0';
	return text;
}

int file_write(const char *text, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;
	int fd, ret;

	va_start(args, path_format);
	vsnprintf(path, sizeof(path), path_format, args);
	va_end(args);
	fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	ret = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return ret;
}

long text_field(const char *text, const char *key)
{
	size_t len = strlen(key);

	for (const char *at = strstr(text, key); at; at = strstr(at + 1, key))
		if ((at == text || isspace(at[-1])) && at[len] && strchr(":= ", at[len]))
			return strtol(at + len + 1, NULL, 0);
	return -1;
}

long port_counter(const struct test_port *port, const char *name)
{
	return atol(file_text("%s/counters/%s", port->sysfs, name));
}

bool port_is_unused(const struct test_port *port)
{
	return !port_counter(port, "endpoints") && !port_counter(port, "qps") &&
	       !port_counter(port, "cqs") && !port_counter(port, "dest_in_use");
}

long adapter_objects(const struct test_port *port)
{
	static const char * const kinds[] = { "pd", "cq", "qp", "ah", NULL };
	long sum = 0;

	for (size_t i = 0; fabric_is_ib() && kinds[i]; i++)
		sum += atol(file_text("/sys/kernel/debug/vhca/%s/counters/live_%s",
				      port->info.ibdev, kinds[i]));
	return sum;
}

long tunable_get(const struct test_port *port, const char *name)
{
	return atol(file_text("%s/%s", port->sysfs, name));
}

void tunable_set(const struct test_port *port, const char *name, long value)
{
	char text[24];

	sprintf(text, "%ld", value);
	if (file_write(text, "%s/%s", port->sysfs, name))
		FAIL("%s refused %ld: %m", name, value);
}

long memory_bound_set(const char *whose, long mib)
{
	long old = atol(file_text("/sys/module/udlink/parameters/%s_memory_mb", whose));
	char text[24];

	sprintf(text, "%ld", mib);
	MUST(file_write(text, "/sys/module/udlink/parameters/%s_memory_mb", whose));
	return old;
}

void module_reload(const char *parameters)
{
	if (!access("/sys/module/udlink", F_OK))
		REQUIRE(EVENTUALLY(!strcmp(file_text("/sys/module/udlink/refcnt"), "0")));
	REQUIRE(!shell("{ echo 1 >%s; rmmod udlink; } 2>/dev/null; modprobe --first-time udlink %s",
		       "/sys/module/udlink/parameters/drop_lingering", parameters));
}

static void fault_attribute_set(const char *point, const char *name, int value)
{
	char text[16];

	sprintf(text, "%d", value);
	MUST(file_write(text, "/sys/kernel/debug/udlink/%s/%s", point, name));
}

void fault_set(const char *point, unsigned int percent, int times)
{
	fault_attribute_set(point, "verbose", 0);
	fault_attribute_set(point, "times", times);
	fault_attribute_set(point, "probability", percent);
}
