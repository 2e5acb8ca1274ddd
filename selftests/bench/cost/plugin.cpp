// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A QEMU plugin that counts the instructions executed in each page of the guest's one processor.
// At each mark it replaces a file in the shared folder with the counts since the last mark, so
// the program that made the marks can read them.
#include <cstdint>
#include <fstream>
#include <string>
#include <unordered_map>

#include "instructions.hpp"

// Debian has no header for these. They are version 1 of the interface, as in QEMU 7.2.
extern "C" {
struct qemu_plugin_tb;
struct qemu_plugin_insn;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, qemu_plugin_tb *));
void qemu_plugin_register_vcpu_tb_exec_inline(qemu_plugin_tb *, int operation, void *counter,
                                              uint64_t amount);
void qemu_plugin_register_vcpu_insn_exec_cb(qemu_plugin_insn *, void (*)(unsigned, void *),
                                            int flags, void *data);
uint64_t qemu_plugin_tb_vaddr(const qemu_plugin_tb *);
size_t qemu_plugin_tb_n_insns(const qemu_plugin_tb *);
qemu_plugin_insn *qemu_plugin_tb_get_insn(const qemu_plugin_tb *, size_t index);
const void *qemu_plugin_insn_data(const qemu_plugin_insn *);
size_t qemu_plugin_insn_size(const qemu_plugin_insn *);

int qemu_plugin_version = 1;
}

namespace {

constexpr int inline_add = 0, no_registers = 0;
constexpr uint64_t page_mask = ~uint64_t{4095};

std::string report_path;
// Translated code holds the counters' addresses, which this container keeps.
std::unordered_map<uint64_t, uint64_t> by_page;

void report(unsigned, void *)
{
    std::ofstream file(report_path);
    for (auto &[page, count] : by_page) {
        if (count)
            file << page << ' ' << count << '\n';
        count = 0;
    }
}

void instrument(uint64_t, qemu_plugin_tb *block)
{
    const size_t length = qemu_plugin_tb_n_insns(block);
    qemu_plugin_register_vcpu_tb_exec_inline(
        block, inline_add, &by_page[qemu_plugin_tb_vaddr(block) & page_mask], length);

    for (size_t i = 0; i < length; i++) {
        qemu_plugin_insn *instruction = qemu_plugin_tb_get_insn(block, i);
        const std::string_view code(static_cast<const char *>(qemu_plugin_insn_data(instruction)),
                                    qemu_plugin_insn_size(instruction));
        if (code == bench::mark_code)
            qemu_plugin_register_vcpu_insn_exec_cb(instruction, report, no_registers, nullptr);
    }
}

} // namespace

extern "C" int qemu_plugin_install(uint64_t id, const void *, int argc, char **argv)
{
    constexpr std::string_view key = "shared=";
    if (argc != 1 || !std::string_view(argv[0]).starts_with(key))
        return 1;
    report_path = std::string(argv[0] + key.size()) + bench::counts_file;
    qemu_plugin_register_vcpu_tb_trans_cb(id, instrument);
    return 0;
}
