// What /proc/net, /sys/class/net and netlink tell of sockets, interfaces and routes.
#include "connections.h"
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/un.h>

static long inode_of(int fd) {
    struct stat status;
    OK(fstat(fd, &status));
    return (long)status.st_ino;
}

// The first line of a file that holds the text. It lasts until the next call.
static char *line_with(const char *path, const char *text) {
    static char line[PAGE];
    FILE *file = fopen(path, "r");
    CHECK(file);
    do {
        CHECK(fgets(line, sizeof line, file));
    } while (!strstr(line, text));
    OK(fclose(file));
    return line;
}

// The numbers of a socket's line, from its state on. Colons part them as spaces do.
static long field_of(const char *path, int fd, int peer_port, int place, int base) {
    char ends[64];
    OK(snprintf(ends, sizeof ends, "0100007F:%04X %s:%04X ", ntohs(address_of(fd).sin_port),
                peer_port ? "0100007F" : "00000000", ntohs(peer_port)));
    char *rest = strstr(line_with(path, ends), ends) + strlen(ends);
    for (; place > 0; place--) {
        rest += strcspn(rest, " :");
        rest += strspn(rest, " :");
    }
    return strtol(rest, NULL, base);
}

enum { STATE = 0, UNREAD = 2, OWNER = 6, INODE = 8 };

// Sends a request, and gives the first message of the answer.
static struct nlmsghdr *ask(int protocol, int type, int flags, const void *body, size_t size) {
    static struct nlmsghdr messages[2 * PAGE];
    int fd = OK(socket(AF_NETLINK, SOCK_RAW, protocol));
    messages[0] = (struct nlmsghdr){NLMSG_LENGTH(size), type, NLM_F_REQUEST | flags, 1, 0};
    memcpy(NLMSG_DATA(messages), body, size);
    OK(send(fd, messages, messages->nlmsg_len, 0));
    OK(recv(fd, messages, sizeof messages, 0));
    return messages;
}

static void *attribute(struct nlmsghdr *message, size_t fixed_size, int type) {
    long left = (long)NLMSG_PAYLOAD(message, fixed_size);
    struct rtattr *next = (struct rtattr *)((char *)NLMSG_DATA(message) + fixed_size);
    for (; CHECK(RTA_OK(next, left)) && next->rta_type != type; next = RTA_NEXT(next, left)) {
    }
    return RTA_DATA(next);
}

CASE(tcp_sockets_are_listed) {
    int listener = new_listener(0);
    struct connection ends = connect_through(listener);
    put(ends.client, "unread");
    EQ(poll_one(ends.server, POLLIN, -1), POLLIN);
    EQ(field_of("/proc/net/tcp", listener, 0, STATE, 16), TCP_LISTEN);
    EQ(field_of("/proc/net/tcp", listener, 0, OWNER, 10), geteuid());
    EQ(field_of("/proc/self/net/tcp", listener, 0, INODE, 10), inode_of(listener));
    int client_port = address_of(ends.client).sin_port;
    EQ(field_of("/proc/net/tcp", ends.server, client_port, STATE, 16), TCP_ESTABLISHED);
    EQ(field_of("/proc/net/tcp", ends.server, client_port, UNREAD, 16), 6);
}

CASE(udp_and_unix_sockets_are_listed) {
    int fd = bound_socket(SOCK_DGRAM);
    EQ(field_of("/proc/net/udp", fd, 0, STATE, 16), TCP_CLOSE);
    EQ(field_of("/proc/net/udp", fd, 0, INODE, 10), inode_of(fd));
    char expected[64];
    struct sockaddr_un address = {AF_UNIX, "listed"};
    fd = OK(socket(AF_UNIX, SOCK_STREAM, 0));
    OK(bind(fd, (struct sockaddr *)&address, sizeof address));
    OK(listen(fd, 1));
    OK(snprintf(expected, sizeof expected, " 00010000 0001 01 %5ld listed\n", inode_of(fd)));
    line_with("/proc/net/unix", expected);
}

CASE(netlink_finds_a_listener_by_a_filter) {
    int listener = new_listener(0);
    new_listener(0);
    struct {
        struct inet_diag_req_v2 fixed;
        struct rtattr header;
        struct inet_diag_bc_op filter[2];
    } request = {{AF_INET, IPPROTO_TCP, .idiag_states = 1 << TCP_LISTEN},
                 {RTA_LENGTH(8), INET_DIAG_REQ_BYTECODE},
                 {{INET_DIAG_BC_S_EQ, 8, 12}, {0, 0, ntohs(address_of(listener).sin_port)}}};
    struct nlmsghdr *reply =
        ask(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &request, sizeof request);
    EQ(reply->nlmsg_type, SOCK_DIAG_BY_FAMILY);
    struct inet_diag_msg *found = NLMSG_DATA(reply);
    EQ(found->id.idiag_sport, address_of(listener).sin_port);
    EQ(found->idiag_state, TCP_LISTEN);
    EQ(found->idiag_wqueue, 16);
    EQ(found->idiag_inode, inode_of(listener));
}

CASE(netlink_finds_a_route) {
    struct {
        struct rtmsg fixed;
        struct rtattr header;
        struct in_addr target;
    } request = {
        {.rtm_family = AF_INET, .rtm_dst_len = 32}, {RTA_LENGTH(4), RTA_DST}, loopback().sin_addr};
    struct nlmsghdr *reply = ask(NETLINK_ROUTE, RTM_GETROUTE, 0, &request, sizeof request);
    EQ(reply->nlmsg_type, RTM_NEWROUTE);
    EQ(((struct rtmsg *)NLMSG_DATA(reply))->rtm_type, RTN_LOCAL);
    EQ(*(int *)attribute(reply, sizeof(struct rtmsg), RTA_OIF), 1);
    EQ(*(in_addr_t *)attribute(reply, sizeof(struct rtmsg), RTA_PREFSRC), htonl(INADDR_LOOPBACK));
}

CASE(netlink_finds_a_link_or_says_why_not) {
    struct ifinfomsg request = {.ifi_index = 1};
    struct nlmsghdr *reply = ask(NETLINK_ROUTE, RTM_GETLINK, 0, &request, sizeof request);
    EQ(reply->nlmsg_type, RTM_NEWLINK);
    SAME(attribute(reply, sizeof request, IFLA_IFNAME), "lo");
    request.ifi_index = INT_MAX;
    reply = ask(NETLINK_ROUTE, RTM_GETLINK, 0, &request, sizeof request);
    EQ(reply->nlmsg_type, NLMSG_ERROR);
    EQ(((struct nlmsgerr *)NLMSG_DATA(reply))->error, -ENODEV);
}

static long loopback_bytes(void) {
    return strtol(strchr(line_with("/proc/net/dev", " lo:"), ':') + 1, NULL, 10);
}

CASE(an_interface_counts_its_bytes) {
    static const char block[1000];
    int fd = bound_socket(SOCK_DGRAM);
    long before = loopback_bytes();
    EQ(send_to(fd, fd, block, sizeof block), sizeof block);
    EQ(poll_one(fd, POLLIN, -1), POLLIN);
    CHECK(loopback_bytes() > before + (long)sizeof block);
    SAME(contents("/sys/class/net/lo/ifindex"), "1\n");
    SAME(contents("/sys/class/net/lo/address"), "00:00:00:00:00:00\n");
}
