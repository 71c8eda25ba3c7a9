// Descriptors that pass between processes, and bytes that pass between descriptors.
#include "sockets.h"
#include <sys/sendfile.h>

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static void send_descriptor(int socket, int fd) {
    union control control = {{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    struct iovec data = {"x", 1};
    EQ(sendmsg(socket, &(struct msghdr){NULL, 0, &data, 1, &control, sizeof control, 0}, 0), 1);
}

// Gives -1 if the descriptor was dropped for lack of room.
static int receive_descriptor(int socket, size_t room, int flags) {
    union control control = {0};
    char bytes[8];
    struct msghdr message = {NULL, 0, &(struct iovec){bytes, sizeof bytes}, 1, &control, room, 0};
    EQ(recvmsg(socket, &message, flags), 1);
    int fd = -1;
    if (!(message.msg_flags & MSG_CTRUNC)) {
        EQ(control.header.cmsg_type, SCM_RIGHTS);
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    }
    return fd;
}

CASE(a_passed_descriptor_shares_its_position) {
    for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
        int ends[2];
        OK(socketpair(AF_UNIX, type, 0, ends));
        FORKED(child) {
            int fd = file_with("a", "one two");
            OK(lseek(fd, 4, SEEK_SET));
            send_descriptor(ends[0], fd);
            send_descriptor(ends[0], fd);
        }
        EXITS(child, 0);
        int first = OK(receive_descriptor(ends[1], sizeof(union control), MSG_CMSG_CLOEXEC));
        EQ(fcntl(first, F_GETFD), FD_CLOEXEC);
        SAME(get(first), "two");
        SAME(get(OK(receive_descriptor(ends[1], sizeof(union control), 0))), "");
    }
}

CASE(a_descriptor_in_flight_stays_open_until_it_is_dropped) {
    for (int by_close = 0; by_close < 2; by_close++) {
        int ends[2];
        OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
        struct pipe_ends pipe = new_pipe(0);
        send_descriptor(ends[0], pipe.writer);
        OK(close(pipe.writer));
        EQ(poll_one(pipe.reader, POLLIN, 0), 0);
        EQ(by_close ? close(ends[1]) - 1 : receive_descriptor(ends[1], 0, 0), -1);
        EQ(poll_one(pipe.reader, POLLIN, -1), POLLHUP);
    }
}

CASE(sendfile_feeds_a_socket) {
    int ends[2];
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    int fd = file_with("a", "one two");
    off_t offset = 4;
    EQ(sendfile(ends[0], fd, &offset, 100), 3);
    EQ(offset, 7);
    EQ(sendfile(ends[0], fd, NULL, 3), 3);
    SAME(get(ends[1]), "twoone");
}

CASE(splice_moves_and_tee_copies) {
    struct pipe_ends first = new_pipe(0);
    struct pipe_ends second = new_pipe(0);
    int fd = file_with("a", "text");
    EQ(splice(fd, NULL, first.writer, NULL, 100, 0), 4);
    EQ(tee(first.reader, second.writer, 100, 0), 4);
    SAME(get(second.reader), "text");
    // The pipe refers to the first file's own page, which a write there would change.
    EQ(splice(first.reader, NULL, file_with("b", "sub"), &(loff_t){2}, 100, 0), 4);
    SAME(contents("b"), "sutext");
    FAILS(splice(first.reader, NULL, fd, NULL, 1, SPLICE_F_NONBLOCK), EAGAIN);
    FAILS(splice(fd, NULL, fd, NULL, 1, 0), EINVAL);
}
