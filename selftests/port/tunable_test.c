// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Tunables, as files of a port and as parameters of the module. */
#include "kselftest_harness.h"
#include "support/support.h"

static const struct {
	const char *name, *initial, *other, *bad;
} tunables[] = {
	{ "pool_low", "64", "10", "-1" },
	{ "pool_high", "256", "100", "4294967295" },
	{ "dest_cache_size", "4096", "8", "0" },
	{ "dest_max_age_ms", "60000", "500", "-5" },
	{ "poll_max_us", "1000", "0", "4294967296" },
	{ "thread_idle_us", "1000", "-1", "-2" },
	{ "thread_cpus", "0-1", "1", "4000" },
	{ "thread_unprivileged", "0", "1", "maybe" },
};

FIXTURE(tunable) {
	struct test_port port;
};

FIXTURE_SETUP(tunable)
{
	module_reload("");
	self->port = port_find(NEAR);
}

FIXTURE_TEARDOWN(tunable)
{
}

TEST_F(tunable, a_file_takes_a_good_value_and_refuses_a_bad_one)
{
	const char *sysfs = self->port.sysfs;

	for (size_t i = 0; i < ARRAY_SIZE(tunables); i++) {
		const char *name = tunables[i].name;

		EXPECT_STREQ(tunables[i].initial, file_text("%s/%s", sysfs, name));
		EXPECT_EQ(0, file_write(tunables[i].other, "%s/%s", sysfs, name));
		EXPECT_GT(0, file_write(tunables[i].bad, "%s/%s", sysfs, name))
			TH_LOG("%s", name);
		EXPECT_EQ(-EINVAL, file_write("x1", "%s/%s", sysfs, name));
		EXPECT_STREQ(tunables[i].other, file_text("%s/%s", sysfs, name));
	}
}

TEST_F(tunable, the_watermarks_cannot_cross)
{
	EXPECT_EQ(-EINVAL, file_write("257", "%s/pool_low", self->port.sysfs));
	EXPECT_EQ(-EINVAL, file_write("63", "%s/pool_high", self->port.sysfs));
}

TEST_F(tunable, each_is_also_a_parameter)
{
	char parameters[512] = "";

	for (size_t i = 0; i < ARRAY_SIZE(tunables); i++)
		sprintf(strchr(parameters, 0), " %s=%s", tunables[i].name, tunables[i].other);
	module_reload(parameters);
	for (size_t i = 0; i < ARRAY_SIZE(tunables); i++)
		EXPECT_STREQ(tunables[i].other,
			     file_text("%s/%s", self->port.sysfs, tunables[i].name));
	EXPECT_EQ(100, port_counter(&self->port, "pool_free"));
}

TEST_F(tunable, a_bad_parameter_keeps_the_module_out)
{
	ASSERT_EQ(0, shell("rmmod udlink"));
	for (size_t i = 0; i < ARRAY_SIZE(tunables); i++) {
		ASSERT_NE(0, shell("modprobe udlink %s=%s 2>/dev/null", tunables[i].name,
				   tunables[i].bad))
			TH_LOG("%s", tunables[i].name);
	}
	EXPECT_NE(0, shell("modprobe udlink pool_low=300 2>/dev/null"));
}

TEST_F(tunable, devices_limits_the_adapters_by_whole_name)
{
	const char *name = self->port.info.ibdev;
	char parameter[256];

	sprintf(parameter, "devices=%.3s,%s0", name, name);
	module_reload(parameter);
	EXPECT_EQ(0, udlink_list_ports(NULL, 0));
	EXPECT_NE(0, access(self->port.node, F_OK));

	sprintf(parameter, "devices=other,%s", name);
	module_reload(parameter);
	EXPECT_EQ(1, udlink_list_ports(NULL, 0));
	EXPECT_STREQ(name, file_text("/sys/class/udlink/udlink0/ibdev"));
}

TEST_HARNESS_MAIN
