// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/device.h>

#include "node/node.h"

struct udlink_attr {
	struct device_attribute base;
	unsigned int id;
};

static unsigned int udlink_attr_id(struct device_attribute *attr)
{
	return container_of(attr, struct udlink_attr, base)->id;
}

static ssize_t ibdev_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct udlink_port *port = dev_get_drvdata(dev);

	return sysfs_emit(page, "%s\n", dev_name(&port->ibdev->dev));
}
static DEVICE_ATTR_RO(ibdev);

static ssize_t port_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct udlink_port *port = dev_get_drvdata(dev);

	return sysfs_emit(page, "%u\n", port->num);
}
static DEVICE_ATTR_RO(port);

static ssize_t thread_cpus_show(struct device *dev, struct device_attribute *attr, char *page)
{
	struct udlink_port *port = dev_get_drvdata(dev);

	return udlink_thread_show_cpus(&port->thread, page);
}

static ssize_t thread_cpus_store(struct device *dev, struct device_attribute *attr,
				 const char *text, size_t len)
{
	struct udlink_port *port = dev_get_drvdata(dev);

	return udlink_thread_set_cpus(&port->thread, text) ?: (ssize_t)len;
}
static DEVICE_ATTR_RW(thread_cpus);

static ssize_t udlink_tunable_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%d\n", udlink_tunable(dev_get_drvdata(dev), udlink_attr_id(attr)));
}

static ssize_t udlink_tunable_store(struct device *dev, struct device_attribute *attr,
				    const char *text, size_t len)
{
	int value, err = kstrtoint(text, 10, &value);

	if (!err)
		err = udlink_port_set_tunable(dev_get_drvdata(dev), udlink_attr_id(attr), value);
	return err ?: (ssize_t)len;
}

static ssize_t udlink_counter_show(struct device *dev, struct device_attribute *attr, char *page)
{
	return sysfs_emit(page, "%llu\n",
			  udlink_port_counter(dev_get_drvdata(dev), udlink_attr_id(attr)));
}

static struct attribute *udlink_identity_attrs[] = {
	&dev_attr_ibdev.attr,
	&dev_attr_port.attr,
	NULL
};

static struct udlink_attr udlink_tunable_files[UDLINK_NR_TUNABLES];
static struct attribute *udlink_tunable_attrs[UDLINK_NR_TUNABLES + 2] = {
	[UDLINK_NR_TUNABLES] = &dev_attr_thread_cpus.attr,
};

static struct udlink_attr udlink_counter_files[UDLINK_NR_COUNTERS];
static struct attribute *udlink_counter_attrs[UDLINK_NR_COUNTERS + 1];

static const struct attribute_group udlink_identity_group = {
	.attrs = udlink_identity_attrs,
};

static const struct attribute_group udlink_tunable_group = {
	.attrs = udlink_tunable_attrs,
};

static const struct attribute_group udlink_counter_group = {
	.name = "counters",
	.attrs = udlink_counter_attrs,
};

const struct attribute_group *udlink_port_groups[] = {
	&udlink_identity_group,
	&udlink_tunable_group,
	&udlink_counter_group,
	NULL
};

const struct attribute_group *udlink_port_identity_groups[] = {
	&udlink_identity_group,
	NULL
};

static struct attribute *udlink_attr_init(struct udlink_attr *file, unsigned int id,
					  const char *name)
{
	sysfs_attr_init(&file->base.attr);
	file->base.attr.name = name;
	file->base.attr.mode = file->base.store ? 0644 : 0444;
	file->id = id;
	return &file->base.attr;
}

void udlink_sysfs_init(void)
{
	struct udlink_attr *file;
	unsigned int i;

	for (i = 0; i < UDLINK_NR_TUNABLES; i++) {
		file = &udlink_tunable_files[i];
		file->base.show = udlink_tunable_show;
		file->base.store = udlink_tunable_store;
		udlink_tunable_attrs[i] = udlink_attr_init(file, i, udlink_tunable_name(i));
	}

	for (i = 0; i < UDLINK_NR_COUNTERS; i++) {
		file = &udlink_counter_files[i];
		file->base.show = udlink_counter_show;
		udlink_counter_attrs[i] = udlink_attr_init(file, i, udlink_counter_defs[i].name);
	}
}
