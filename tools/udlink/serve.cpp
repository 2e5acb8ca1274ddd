// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "serve.hpp"

#include <array>
#include <csignal>
#include <future>

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include "echo.hpp"
#include "json.hpp"

namespace udlink::tool {
namespace {

constexpr uint32_t reply_flags = UDLINK_SILENT | UDLINK_MORE;

// Each buffer takes a message, sends it back, and waits for the next.
class MessageEcho {
public:
    MessageEcho(const Options &options, size_t max_size)
        : max_size_(max_size), memory_(reserve(buffers * max_size)), endpoint_(options)
    {
        for (uint64_t index = 0; index < buffers; index++)
            receive(index);
    }

    [[nodiscard]] MessageEndpoint &endpoint() noexcept { return endpoint_; }

    void handle(const Completion &done)
    {
        if (done.type != UDLINK_OP_MSG_RECV && done.type != UDLINK_OP_MSG_SEND)
            return;
        if (done.type == UDLINK_OP_MSG_RECV && echo(done))
            return;
        if (done.full_len > kept_size)
            give_back(buffer(done.user_data));
        receive(done.user_data);
    }

private:
    static constexpr size_t buffers = 16;
    // An idle server holds little memory, whatever it was sent before.
    static constexpr size_t kept_size = 1 << 20;

    struct Unmap {
        size_t size;
        void operator()(std::byte *memory) const noexcept { munmap(memory, size); }
    };
    using Memory = std::unique_ptr<std::byte, Unmap>;

    static Memory reserve(size_t size)
    {
        void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED)
            throw Error(ENOMEM, "cannot reserve memory for messages; give a lower --max-size");
        return {static_cast<std::byte *>(memory), Unmap{size}};
    }

    // Only whole pages, since the others are shared with a neighbour.
    static void give_back(std::span<std::byte> buffer) noexcept
    {
        const size_t page = getpagesize();
        void *start = buffer.data();
        size_t size = buffer.size();
        if (std::align(page, page, start, size))
            madvise(start, size - size % page, MADV_DONTNEED);
    }

    [[nodiscard]] std::span<std::byte> buffer(uint64_t index) const noexcept
    {
        return {memory_.get() + index * max_size_, max_size_};
    }

    void receive(uint64_t index)
    {
        if (!endpoint_.receive(UDLINK_PEER_ANY, buffer(index),
                               {.ignore = ~0ULL, .flags = UDLINK_MORE, .user_data = index}))
            throw Error(EAGAIN, "the endpoint takes no more receives");
    }

    bool echo(const Completion &message)
    {
        MessageOptions reply = {
            .tag = message.tag, .flags = UDLINK_MORE, .user_data = message.user_data};
        if (message.status != -EMSGSIZE)
            return !message.status && endpoint_.send(message.source, payload(message), reply);
        give_back(buffer(message.user_data));
        reply.flags |= UDLINK_SQE_IMM;
        reply.imm = max_size_;
        return endpoint_.send(message.source, {}, reply);
    }

    const size_t max_size_;
    const Memory memory_; // outlives the endpoint, which writes to it
    MessageEndpoint endpoint_;
};

// Reaps an endpoint in a thread of its own, until that is woken.
class Worker {
public:
    template <typename Handle>
    Worker(Endpoint &endpoint, Handle handle)
        : endpoint_(endpoint), result_(std::async(std::launch::async, [this, handle] {
              try {
                  reap(handle);
              } catch (...) {
                  // The main thread waits for signals.
                  kill(getpid(), SIGTERM);
                  throw;
              }
          }))
    {
    }
    ~Worker() { udlink_wake(endpoint_.get()); }
    Worker(const Worker &) = delete;
    Worker &operator=(const Worker &) = delete;

    // Throws what ended the thread, if anything did.
    void stop()
    {
        udlink_wake(endpoint_.get());
        result_.get();
    }

private:
    template <typename Handle>
    void reap(const Handle &handle)
    {
        std::array<Completion, 32> space;
        for (;;) {
            for (const Completion &done : endpoint_.wait(space)) {
                if (done.event == UDLINK_EVENT_WAKE)
                    return;
                if (done.event == UDLINK_EVENT_DEVICE_GONE || done.status == -ENODEV)
                    throw Error(ENODEV, "the port is gone");
                handle(done);
            }
        }
    }

    Endpoint &endpoint_;
    std::future<void> result_;
};

// Serving goes on without this.
std::optional<MadEndpoint> open_discovery(Options options)
{
    options.flags = UDLINK_OPEN_FULL_RIGHTS;
    try {
        MadEndpoint endpoint(options);
        (void)endpoint.register_agent(discovery_agent());
        return endpoint;
    } catch (const Error &error) {
        warn(fmt::format("dgram and msg pings need the whole address, since they cannot ask for "
                         "it: {}",
                         error.what()));
        return std::nullopt;
    }
}

// Before any thread starts, so that all inherit the mask.
sigset_t block_interrupts() noexcept
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return signals;
}

// A reply that finds the endpoint full is dropped, as the network might.
void answer(const std::function<void()> &meanwhile, DatagramEndpoint &datagrams,
            MessageEcho &messages, std::optional<MadEndpoint> &discovery, const EchoServer &server)
{
    Worker datagram_worker(datagrams, [&](const Completion &done) {
        if (done.type == UDLINK_CQE_DGRAM)
            (void)datagrams.reply(done, payload(done), reply_flags);
    });
    Worker message_worker(messages.endpoint(),
                          [&](const Completion &done) { messages.handle(done); });
    std::optional<Worker> discovery_worker;
    if (discovery)
        discovery_worker.emplace(*discovery, [&](const Completion &done) {
            if (done.type == UDLINK_CQE_MAD)
                (void)discovery->reply(done, bytes_of(discovery_reply(payload(done), server)),
                                       reply_flags);
        });

    meanwhile();
    datagram_worker.stop();
    message_worker.stop();
    if (discovery_worker)
        discovery_worker->stop();
}

} // namespace

void serve_during(const ServeOptions &options,
                  const std::function<void(const ServeReport &)> &meanwhile)
{
    DatagramEndpoint datagrams(options_for(options.device));
    const PortInfo port = datagrams.port();
    require_active(port);
    for (const std::string &group : options.groups)
        (void)datagrams.join(group);

    // All three are on the port that the first chose.
    const std::string device = device_of(port);
    MessageEcho messages(options_for(device), options.max_size);
    std::optional<MadEndpoint> discovery =
        options.discoverable ? open_discovery(options_for(device)) : std::nullopt;

    const Address address = datagrams.address();
    const EchoServer server = {address.qpn, address.qkey, messages.endpoint().address()};
    const ServeReport report = {port,
                                to_string(address) + address_separator + to_string(server.messages),
                                discovery.has_value()};

    try {
        answer([&] { meanwhile(report); }, datagrams, messages, discovery, server);
    } catch (const Error &error) {
        if (error.code() != std::errc::no_such_device)
            throw;
        throw Error(ENODEV, fmt::format("{} is gone; serve again once 'udlink devices' lists it",
                                        port_name(port)));
    }
}

int serve(const ServeOptions &options)
{
    const sigset_t signals = block_interrupts();
    serve_during(options, [&](const ServeReport &report) {
        print(options.json ? to_json(report) : report.address + "\n");
        int received;
        sigwait(&signals, &received);
    });
    return exit_ok;
}

} // namespace udlink::tool
