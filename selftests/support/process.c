// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <dirent.h>
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

#define NOBODY 65534

int shell(const char *format, ...)
{
	va_list args;
	char *line;
	int status;

	va_start(args, format);
	MUST(vasprintf(&line, format, args));
	va_end(args);
	status = system(line);
	free(line);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

pid_t child_start(void (*body)(void *arg), void *arg)
{
	pid_t child = MUST(fork());

	if (child)
		return child;
	MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
	body(arg);
	_exit(0);
}

void child_kill(pid_t pid)
{
	int status;

	MUST(kill(pid, SIGKILL));
	MUST(waitpid(pid, &status, 0));
	REQUIRE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

bool child_passed(pid_t child)
{
	int status;

	MUST(waitpid(child, &status, 0));
	return WIFEXITED(status) && !WEXITSTATUS(status);
}

void *shared_alloc(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	REQUIRE(memory != MAP_FAILED);
	return memory;
}

pthread_t thread_start(void *(*body)(void *arg), void *arg)
{
	pthread_t thread;

	MUST(-pthread_create(&thread, NULL, body, arg));
	return thread;
}

char task_state(pid_t task)
{
	return strrchr(file_text("/proc/%d/stat", task), ')')[2];
}

static bool task_is_named(pid_t task, const char *prefix)
{
	char path[32], name[64] = "";
	FILE *file;

	sprintf(path, "/proc/%d/comm", task);
	file = fopen(path, "re");
	if (!file)
		return false;
	if (!fgets(name, sizeof(name), file))
		name[0] = '\0';
	fclose(file);
	return !strncmp(name, prefix, strlen(prefix));
}

pid_t task_find(const char *prefix)
{
	DIR *proc = opendir("/proc");
	struct dirent *entry;
	pid_t found = 0;

	REQUIRE(proc);
	while (!found && (entry = readdir(proc)))
		if (task_is_named(atoi(entry->d_name), prefix))
			found = atoi(entry->d_name);
	closedir(proc);
	return found;
}

void become_nobody(void)
{
	MUST(setgroups(0, NULL));
	MUST(setresgid(NOBODY, NOBODY, NOBODY));
	MUST(setresuid(NOBODY, NOBODY, NOBODY));
}

void capability_set(int capability, bool effective)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	MUST(syscall(SYS_capget, &header, sets));
	if (effective)
		sets[CAP_TO_INDEX(capability)].effective |= CAP_TO_MASK(capability);
	else
		sets[CAP_TO_INDEX(capability)].effective &= ~CAP_TO_MASK(capability);
	MUST(syscall(SYS_capset, &header, sets));
}

void cgroup_enter(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/fs/cgroup/%s", name);
	REQUIRE(!mkdir(path, 0755) || errno == EEXIST);
	MUST(file_write("0", "%s/cgroup.procs", path));
}
