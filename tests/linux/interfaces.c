// Finding interfaces, routes and the local host's address.
#include "sockets.h"
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netdb.h>

// Asks for a whole table, as Go does, and counts its entries.
static int dump(int request_type, int reply_type) {
    static struct nlmsghdr replies[2 * PAGE];
    struct sockaddr_nl address = {.nl_family = AF_NETLINK};
    struct {
        struct nlmsghdr header;
        struct rtgenmsg body;
    } request = {{sizeof request, request_type, NLM_F_REQUEST | NLM_F_DUMP, 7, 0}, {AF_INET}};
    int fd = OK(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
    OK(bind(fd, (struct sockaddr *)&address, sizeof address));
    OK(sendto(fd, &request, sizeof request, 0, (struct sockaddr *)&address, sizeof address));
    OK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    for (int entries = 0;;) {
        long size = OK(recv(fd, replies, sizeof replies, 0));
        for (struct nlmsghdr *reply = replies; NLMSG_OK(reply, size);
             reply = NLMSG_NEXT(reply, size)) {
            CHECK(reply->nlmsg_seq == 7 && reply->nlmsg_pid == address.nl_pid);
            if (reply->nlmsg_type == NLMSG_DONE) {
                return entries;
            }
            EQ(reply->nlmsg_type, reply_type);
            entries++;
        }
    }
}

CASE(the_loopback_interface_is_listed) {
    struct ifaddrs *all;
    int found = 0;
    OK(getifaddrs(&all));
    for (struct ifaddrs *entry = all; entry; entry = entry->ifa_next) {
        struct sockaddr_in *address = (struct sockaddr_in *)entry->ifa_addr;
        if (address && address->sin_family == AF_INET &&
            address->sin_addr.s_addr == htonl(INADDR_LOOPBACK)) {
            SAME(entry->ifa_name, "lo");
            EQ(entry->ifa_flags & (IFF_UP | IFF_LOOPBACK), IFF_UP | IFF_LOOPBACK);
            EQ(((struct sockaddr_in *)entry->ifa_netmask)->sin_addr.s_addr, htonl(0xff000000));
            found++;
        }
    }
    EQ(found, 1);
}

CASE(tables_are_dumped) {
    CHECK(dump(RTM_GETLINK, RTM_NEWLINK) > 0);
    CHECK(dump(RTM_GETADDR, RTM_NEWADDR) > 0);
    CHECK(dump(RTM_GETROUTE, RTM_NEWROUTE) > 0);
}

CASE(interface_names_and_numbers) {
    char name[IF_NAMESIZE];
    EQ(if_nametoindex("lo"), 1);
    CHECK(if_indextoname(1, name));
    SAME(name, "lo");
    EQ(if_nametoindex("missing"), 0);
}

CASE(localhost_resolves) {
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    EQ(getaddrinfo("localhost", "80", &hints, &found), 0);
    struct sockaddr_in *address = (struct sockaddr_in *)found->ai_addr;
    EQ(address->sin_addr.s_addr, htonl(INADDR_LOOPBACK));
    EQ(address->sin_port, htons(80));
}
