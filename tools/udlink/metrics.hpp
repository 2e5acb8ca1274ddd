// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Prometheus's text format, for every subcommand that has it.
#pragma once

#include <concepts>
#include <map>
#include <string>
#include <string_view>

namespace udlink::tool {

// A sample's labels. Values are escaped here, so they may be any text.
class Labels {
public:
    Labels() = default;
    template <typename Value>
    Labels(std::string_view name, const Value &value) : Labels(Labels().with(name, value))
    {
    }

    [[nodiscard]] Labels with(std::string_view name, std::string_view value) const;
    [[nodiscard]] Labels with(std::string_view name, std::integral auto value) const
    {
        return with(name, std::to_string(value));
    }
    [[nodiscard]] Labels with(const Labels &more) const;

    [[nodiscard]] const std::string &text() const noexcept { return text_; }

private:
    std::string text_;
};

// The samples of one name. It prints nothing until it has one.
class Metric {
public:
    // A count of words may pass 64 bits once it is in bytes.
    void add_integer(const Labels &labels, __int128_t value);
    void add(const Labels &labels, std::integral auto value) { add_integer(labels, value); }
    void add(const Labels &labels, double value);

private:
    friend class Metrics;

    void add_line(const Labels &labels, std::string_view value);

    std::string name_;
    std::string header_;
    std::string lines_;
};

// Samples may come in any order: the format wants those of one name together, and gets them so.
class Metrics {
public:
    // A name is given without its "udlink_", and a counter's without its "_total". The same name
    // gives the same metric, which lives as long as this.
    Metric &gauge(std::string_view name, std::string_view help);
    Metric &counter(std::string_view name, std::string_view help);

    // By name.
    [[nodiscard]] std::string text() const;

private:
    Metric &find(const std::string &name, std::string_view type, std::string_view help);

    std::map<std::string, Metric> metrics_;
};

} // namespace udlink::tool
