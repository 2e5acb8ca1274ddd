// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the library decides before it looks for the module.
#include <array>
#include <cstring>

#include <arpa/inet.h>

#include "rig.hpp"

namespace udlink::test {
namespace {

Address with_gid(const char *gid)
{
    Address address{};
    address.flags = UDLINK_ADDR_GRH;
    inet_pton(AF_INET6, gid, address.gid);
    return address;
}

TEST(HostText, an_address_starts_with_its_place)
{
    EXPECT_EQ("192.0.2.7", to_string(with_gid("::ffff:192.0.2.7")));
    EXPECT_EQ("2001:db8::7", to_string(with_gid("2001:db8:0::7")));

    Address address = with_gid("fe80::1");
    address.lid = 12;
    EXPECT_EQ("lid:12,gid=fe80::1", to_string(address));
    address.flags = 0;
    EXPECT_EQ("lid:12", to_string(address));
}

TEST(HostText, the_longest_address_fits)
{
    Address address;
    std::memset(&address, 0xff, sizeof(address));
    EXPECT_EQ("lid:65535,gid=ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff,qpn=4294967295,"
              "qkey=0xffffffff,pkey=0xffff,sl=255,tclass=255,flow=0xffffffff,hops=255,rate=255",
              to_string(address));
}

TEST(HostText, a_short_buffer_is_refused_and_left_alone)
{
    const Address address = with_gid("::1");
    char text[] = "####";
    EXPECT_TRUE(fails(udlink_addr_format(&address, text, 3), ENOSPC, "needs 4 bytes"));
    EXPECT_STREQ("####", text);
    EXPECT_EQ(3, udlink_addr_format(&address, text, 4));
    EXPECT_STREQ("::1", text);
}

TEST(HostText, message_addresses_of_every_length_come_back)
{
    for (size_t length = 0; length <= UDLINK_MSG_ADDRESS_MAX; length++) {
        MessageAddress address{};
        pattern(length).copy(reinterpret_cast<char *>(address.bytes), length);
        const MessageAddress parsed = parse_message_address(to_string(address));
        EXPECT_EQ(0, std::memcmp(&address, &parsed, sizeof(address))) << length;
    }
}

TEST(HostText, a_damaged_message_address_is_refused)
{
    const std::string too_long = "msg:" + std::string(2 * UDLINK_MSG_ADDRESS_MAX + 2, '1');
    MessageAddress address;
    for (const char *text :
         {"", "msg:", "01", "msg:1", "msg:0g", "msg:-1", "msg:01 ", "MSG:01", too_long.c_str()})
        EXPECT_TRUE(fails(udlink_msg_address_parse(text, &address), EINVAL, "no message address"))
            << text;
}

TEST(HostErrors, the_text_is_one_printable_line)
{
    MessageAddress address;
    EXPECT_TRUE(fails(udlink_msg_address_parse("a\n\033[2J%s\xff", &address), EINVAL,
                      R"('a\x0a\x1b[2J%s\xff')"));
}

TEST(HostErrors, each_thread_has_its_own_text)
{
    MessageAddress address;
    const int result = udlink_msg_address_parse("mine", &address);
    std::thread([&] {
        EXPECT_STREQ("", udlink_last_error());
        EXPECT_TRUE(fails(udlink_msg_address_parse("other", &address), EINVAL, "'other'"));
    }).join();
    EXPECT_TRUE(fails(result, EINVAL, "'mine'"));
}

TEST(HostErrors, an_exception_has_the_errno_and_the_text)
{
    try {
        (void)parse_message_address("nonsense");
        FAIL();
    } catch (const Error &error) {
        EXPECT_EQ(std::errc::invalid_argument, error.code());
        EXPECT_STREQ(udlink_last_error(), error.what());
    }
}

TEST(HostSettings, a_bad_variable_is_named)
{
    const std::pair<const char *, const char *> past_range[] = {{"UDLINK_POLL", "2147483648"},
                                                                {"UDLINK_GID_INDEX", "256"},
                                                                {"UDLINK_SL", "16"},
                                                                {"UDLINK_TCLASS", "256"},
                                                                {"UDLINK_PKEY", "0x10000"}};
    for (const auto &[name, too_high] : past_range) {
        for (const char *value :
             {too_high, "-1", "1us", " 1", "1.5", "0x", "99999999999999999999"}) {
            const Variable variable(name, value);
            EXPECT_TRUE(fails(try_open(UDLINK_SERVICE_DATAGRAM), EINVAL,
                              std::string(name) + " is '" + value + "'; set it to"));
        }
    }
    const Variable rc_qps("UDLINK_RC_QPS", "257");
    EXPECT_TRUE(fails(try_open(UDLINK_SERVICE_MESSAGE), EINVAL, "UDLINK_RC_QPS is '257'"));
    unsetenv("UDLINK_RC_QPS");
    const Variable local("UDLINK_LOCAL", "no");
    EXPECT_TRUE(fails(try_open(UDLINK_SERVICE_MESSAGE), EINVAL, "UDLINK_LOCAL is 'no'"));
    unsetenv("UDLINK_LOCAL");
    for (const char *value : {",", "a,", "a,b,c,d,e"}) {
        const Variable variable("UDLINK_RAILS", value);
        EXPECT_TRUE(fails(try_open(UDLINK_SERVICE_MESSAGE), EINVAL, "UDLINK_RAILS is")) << value;
    }
}

TEST(HostSettings, a_bad_option_is_named)
{
    const auto open_with = [](auto field, auto value, udlink_service service = UDLINK_SERVICE_MAD) {
        Options options;
        options.*field = value;
        return try_open(service, &options);
    };
    constexpr uint32_t query = UDLINK_OPEN_QUERY_ONLY;
    EXPECT_TRUE(fails(open_with(&Options::sl, 16), EINVAL, "option sl is 16"));
    EXPECT_TRUE(fails(open_with(&Options::poll_us, -2), EINVAL, "option poll_us is -2"));
    EXPECT_TRUE(fails(open_with(&Options::flags, 1U << 20), EINVAL, "unknown open flags"));
    EXPECT_TRUE(
        fails(open_with(&Options::flags, query | UDLINK_OPEN_FULL_RIGHTS), EINVAL, "one of"));
    EXPECT_TRUE(fails(open_with(&Options::flags, query, UDLINK_SERVICE_DATAGRAM), EINVAL, "MADs"));
    EXPECT_TRUE(fails(open_with(&Options::rails, "a,b"), EINVAL, "only message endpoints"));
    EXPECT_TRUE(fails(open_with(&Options::size, 0), EINVAL, "udlink_options_init"));
    EXPECT_TRUE(fails(try_open(udlink_service{}), EINVAL, "unknown service"));
}

TEST(HostSettings, a_newer_programs_option_is_refused_only_if_set)
{
    struct {
        udlink_options known;
        uint64_t newer = 1;
    } options;
    udlink_options_init(&options.known, sizeof(options));
    options.known.sl = 16;
    EXPECT_TRUE(fails(try_open(UDLINK_SERVICE_MAD, &options.known), EINVAL, "option sl"));
    options.newer = 1;
    EXPECT_TRUE(fails(try_open(UDLINK_SERVICE_MAD, &options.known), E2BIG, "install a newer"));
}

TEST(HostBytes, containers_give_their_elements_and_objects_themselves)
{
    std::vector<uint32_t> vector(3);
    std::string text = "four";
    umad_packet mad;
    EXPECT_EQ(12U, bytes_of(vector).size());
    EXPECT_EQ(static_cast<void *>(vector.data()), space_of(vector).data());
    EXPECT_EQ(4U, space_of(text).size());
    EXPECT_EQ(2U, bytes_of(std::string_view("ab")).size());
    EXPECT_EQ(256U, space_of(mad).size());
    EXPECT_EQ(static_cast<void *>(&mad), space_of(mad).data());
}

} // namespace
} // namespace udlink::test
