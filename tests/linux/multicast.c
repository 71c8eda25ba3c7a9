// Multicast on the loopback interface. Nothing leaves it.
#include "sockets.h"

static struct in_addr group(void) { return (struct in_addr){inet_addr("239.255.71.3")}; }

static struct sockaddr_in at(struct in_addr ip, in_port_t port) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port, .sin_addr = ip};
}

static int change(int fd, int name) {
    struct ip_mreq request = {group(), loopback().sin_addr};
    return setsockopt(fd, SOL_IP, name, &request, sizeof request);
}

static int change_source(int fd, int name, const char *source) {
    struct ip_mreq_source request = {group(), loopback().sin_addr, {inet_addr(source)}};
    return setsockopt(fd, SOL_IP, name, &request, sizeof request);
}

// With no port, it gets one that no other program has.
static int receiver_at(in_port_t port) {
    int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, port != 0);
    OK(bind_to(fd, at(group(), port)));
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    return fd;
}

static void announce(const char *source, int receiver, const char *text) {
    struct sockaddr_in address = at((struct in_addr){inet_addr(source)}, 0);
    int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));
    OK(bind_to(fd, address));
    OK(setsockopt(fd, SOL_IP, IP_MULTICAST_IF, &address.sin_addr, sizeof address.sin_addr));
    EQ(send_to(fd, receiver, text, strlen(text)), strlen(text));
}

CASE(every_member_gets_a_copy) {
    int first = receiver_at(0);
    int second = receiver_at(address_of(first).sin_port);
    OK(change(first, IP_ADD_MEMBERSHIP));
    OK(change(second, IP_ADD_MEMBERSHIP));
    announce("127.0.0.1", first, "news");
    SAME(get(first), "news");
    SAME(get(second), "news");
}

CASE(a_socket_hears_what_another_joined_unless_it_declines) {
    int member = receiver_at(0);
    int bystander = receiver_at(address_of(member).sin_port);
    int declining = receiver_at(address_of(member).sin_port);
    set_option(declining, SOL_IP, IP_MULTICAST_ALL, 0);
    OK(change(member, IP_ADD_MEMBERSHIP));
    announce("127.0.0.1", member, "news");
    SAME(get(bystander), "news");
    EQ(poll_one(declining, POLLIN, 20), 0);
}

CASE(a_group_is_joined_and_left_once) {
    int fd = receiver_at(0);
    set_option(fd, SOL_IP, IP_MULTICAST_ALL, 0);
    OK(change(fd, IP_ADD_MEMBERSHIP));
    FAILS(change(fd, IP_ADD_MEMBERSHIP), EADDRINUSE);
    OK(change(fd, IP_DROP_MEMBERSHIP));
    FAILS(change(fd, IP_DROP_MEMBERSHIP), EADDRNOTAVAIL);
    announce("127.0.0.1", fd, "news");
    EQ(poll_one(fd, POLLIN, 20), 0);
    struct ip_mreq plain = {loopback().sin_addr, loopback().sin_addr};
    FAILS(setsockopt(fd, SOL_IP, IP_ADD_MEMBERSHIP, &plain, sizeof plain), EINVAL);
    struct ip_mreqn nowhere = {.imr_multiaddr = group(), .imr_ifindex = INT_MAX};
    FAILS(setsockopt(fd, SOL_IP, IP_ADD_MEMBERSHIP, &nowhere, sizeof nowhere), ENODEV);
}

CASE(sources_are_chosen_and_blocked) {
    int choosing = receiver_at(0);
    int blocking = receiver_at(address_of(choosing).sin_port);
    OK(change_source(choosing, IP_ADD_SOURCE_MEMBERSHIP, "127.0.0.2"));
    FAILS(change_source(blocking, IP_BLOCK_SOURCE, "127.0.0.2"), EINVAL);
    OK(change(blocking, IP_ADD_MEMBERSHIP));
    OK(change_source(blocking, IP_BLOCK_SOURCE, "127.0.0.2"));
    announce("127.0.0.2", choosing, "two");
    announce("127.0.0.3", choosing, "three");
    SAME(get(choosing), "two");
    SAME(get(blocking), "three");
    EQ(poll_one(choosing, POLLIN, 20), 0);
}

CASE(a_group_is_joined_by_the_index_of_an_interface) {
    int fd = receiver_at(0);
    struct group_req request = {.gr_interface = 1};
    struct sockaddr_in address = at(group(), 0);
    memcpy(&request.gr_group, &address, sizeof address);
    OK(setsockopt(fd, SOL_IP, MCAST_JOIN_GROUP, &request, sizeof request));
    announce("127.0.0.1", fd, "news");
    SAME(get(fd), "news");
}
