// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * hold_module mapping|thread
 *
 * Holds the module where a look at /proc/PID/fd does not show it: by the rings
 * alone, or from a thread that outlives the main one. Prints a line once it does.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <udlink.h>

static void *hold(void *main_thread)
{
	if (main_thread)
		pthread_join(*(pthread_t *)main_thread, NULL);
	puts("holding");
	fflush(stdout);
	pause();
	return NULL;
}

int main(int argc, char **argv)
{
	struct udlink_endpoint *endpoint;
	static pthread_t self, other;

	if (udlink_open(UDLINK_SERVICE_DATAGRAM, NULL, &endpoint))
		errx(1, "%s", udlink_last_error());
	if (argc > 1 && !strcmp(argv[1], "thread")) {
		self = pthread_self();
		pthread_create(&other, NULL, hold, &self);
		pthread_exit(NULL);
	}
	close(udlink_fd(endpoint));
	hold(NULL);
}
