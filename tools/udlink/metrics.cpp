// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "metrics.hpp"

#include <fmt/format.h>

#include "text.hpp"

namespace udlink::tool {

Labels Labels::with(std::string_view name, std::string_view value) const
{
    Labels one;
    one.text_ = fmt::format("{}={}", name, quoted_text(value));
    return with(one);
}

Labels Labels::with(const Labels &more) const
{
    Labels all;
    all.text_ = text_ + (text_.empty() || more.text_.empty() ? "" : ",") + more.text_;
    return all;
}

void Metric::add_integer(const Labels &labels, __int128_t value)
{
    add_line(labels, fmt::to_string(value));
}

void Metric::add(const Labels &labels, double value)
{
    add_line(labels, fmt::to_string(value));
}

void Metric::add_line(const Labels &labels, std::string_view value)
{
    lines_ += name_;
    if (!labels.text().empty())
        lines_.append("{").append(labels.text()).append("}");
    lines_.append(" ").append(value).append("\n");
}

Metric &Metrics::gauge(std::string_view name, std::string_view help)
{
    return find(fmt::format("udlink_{}", name), "gauge", help);
}

Metric &Metrics::counter(std::string_view name, std::string_view help)
{
    return find(fmt::format("udlink_{}_total", name), "counter", help);
}

Metric &Metrics::find(const std::string &name, std::string_view type, std::string_view help)
{
    Metric &metric = metrics_[name];
    if (metric.name_.empty()) {
        metric.name_ = name;
        metric.header_ = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    }
    return metric;
}

std::string Metrics::text() const
{
    std::string text;
    for (const auto &[name, metric] : metrics_)
        if (!metric.lines_.empty())
            text.append(metric.header_).append(metric.lines_);
    return text;
}

} // namespace udlink::tool
