// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "counter.hpp"

namespace udlink::fabric {
namespace {

constexpr fi_ops counter_base_ops = base_ops<Counter>(unsupported, Method<&Counter::control>::call);

constinit fi_ops_cntr counter_ops = {
    .size = sizeof(fi_ops_cntr),
    .read = Method<&Counter::read>::call,
    .readerr = Method<&Counter::read_errors>::call,
    .add = Method<&Counter::add>::call,
    .set = Method<&Counter::set>::call,
    .wait = Method<&Counter::wait>::call,
    .adderr = Method<&Counter::add_errors>::call,
    .seterr = Method<&Counter::set_errors>::call,
};

} // namespace

Counter::Counter(Domain &domain, const fi_cntr_attr &attr, void *context)
    : Object(FI_CLASS_CNTR, counter_base_ops, context), sources(attr.wait_obj, domain.threaded),
      domain_(use(domain))
{
    if (attr.flags || attr.events != FI_CNTR_EVENTS_COMP)
        refuse(FI_ENOSYS);
    ops = &counter_ops;
}

bool Counter::is_one(const ::fid *handle)
{
    return handle && handle->ops == &counter_base_ops;
}

// A read has no way to report a lack of memory, and must not return it as a count.
void Counter::reap()
{
    guarded([&] {
        Reading none;
        sources.reap(none);
        return 0;
    });
}

int Counter::announce()
{
    if (sources.wait_object)
        sources.signal();
    return 0;
}

uint64_t Counter::read()
{
    reap();
    return successes_;
}

uint64_t Counter::read_errors()
{
    reap();
    return errors_;
}

int Counter::add(uint64_t value)
{
    successes_ += value;
    return announce();
}

int Counter::add_errors(uint64_t value)
{
    errors_ += value;
    return announce();
}

int Counter::set(uint64_t value)
{
    successes_ = value;
    return announce();
}

int Counter::set_errors(uint64_t value)
{
    errors_ = value;
    return announce();
}

int Counter::wait(uint64_t threshold, int timeout_ms)
{
    if (!sources.wait_object)
        return -FI_EINVAL;

    const uint64_t errors = errors_;
    const Patience patience(timeout_ms, sources.poll_us());
    for (;;) {
        const WaitObject::Waiter waiter(*sources.wait_object);
        if (successes_ >= threshold || read() >= threshold)
            return 0;
        if (errors_ != errors)
            return -FI_EAVAIL;
        int left_ms = patience.left_ms();
        if (!left_ms)
            return -FI_ETIMEDOUT;
        if (patience.may_sleep())
            sources.sleep(waiter, left_ms);
    }
}

int Counter::try_wait()
{
    if (!sources.wait_object)
        return -FI_EINVAL;
    const WaitObject::Waiter waiter(*sources.wait_object);
    reap();
    return waiter.is_signalled() ? -FI_EAGAIN : 0;
}

} // namespace udlink::fabric
