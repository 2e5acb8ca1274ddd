// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A libFuzzer target: a sweep of a small fabric, with the input as a list of edits to its replies.
#include "model_fabric.hpp"
#include "oracle.hpp"
#include "sweep/input/saved_sweep.hpp"
#include "text.hpp"

#include <fuzzer/FuzzedDataProvider.h>

#include <algorithm>

namespace {

using namespace udlink::tool;
using namespace udlink::tool::sweep;

class EditedFabric : public ModelFabric {
public:
    explicit EditedFabric(FuzzedDataProvider &input) : input_(input)
    {
        add_tree(2, 1, 1);
        gap_ = next_gap();
    }

    void receive(Clock::duration limit, std::vector<Reply> &replies) override
    {
        ModelFabric::receive(limit, replies);
        for (Reply &reply : replies)
            for (; input_.remaining_bytes() && !gap_--; gap_ = next_gap())
                edit(reply);
    }

private:
    // Replies to let pass. With none, one reply gets several edits.
    unsigned next_gap() { return input_.ConsumeIntegralInRange<uint8_t>(0, 31); }

    void edit(Reply &reply)
    {
        constexpr uint8_t lost = 0;
        constexpr uint8_t not_sent = 255;
        const auto offset = input_.ConsumeIntegral<uint8_t>();

        if (offset == lost || offset == not_sent)
            reply.error = offset == lost ? ETIMEDOUT : EIO;
        else
            input_.ConsumeData(&reply.mad.at(offset), input_.ConsumeIntegralInRange<uint8_t>(
                                                          1, reply.mad.size() - offset));
    }

    FuzzedDataProvider &input_;
    unsigned gap_;
};

void check_is_text(std::string output)
{
    std::replace(output.begin(), output.end(), '\n', ' ');
    require(printable(output) == output, "output is printable");
}

} // namespace

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Report sound = [] {
        FuzzedDataProvider no_edits(nullptr, 0);
        return EditedFabric(no_edits).sweep();
    }();
    FuzzedDataProvider input(data, size);
    Report report;

    try {
        report = EditedFabric(input).sweep_after(sound, Seconds(1));
    } catch (const std::runtime_error &error) {
        require(std::string_view(error.what()).starts_with("cannot read the local node"),
                "only the local node can stop a sweep");
        return 0;
    }

    const std::string json = format_json(report);
    require(parse_saved_sweep(json).subnets.at(0).links() == report.survey.subnets.at(0).links(),
            "a saved sweep reads back");
    check_is_text(json + format_text(report) + format_prometheus(report) +
                  format_dot(report, true));
    return 0;
}
