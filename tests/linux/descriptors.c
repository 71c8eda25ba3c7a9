// The descriptor table, pipes and FIFOs.
#include "harness.h"
#include <termios.h>

CASE(the_lowest_free_number_is_used) {
    int first = file_with("a", "");
    int second = OK(dup(first));
    OK(close(first));
    FAILS(close(first), EBADF);
    EQ(dup(second), first);
    EQ(fcntl(first, F_DUPFD, 200), 200);
    EQ(fcntl(first, F_DUPFD_CLOEXEC, 200), 201);
    EQ(fcntl(200, F_GETFD), 0);
    EQ(fcntl(201, F_GETFD), FD_CLOEXEC);
    FAILS(fcntl(first, F_DUPFD, -1), EINVAL);
}

CASE(duplicates_share_offset_and_status_flags) {
    int fd = OK(open("a", O_RDWR | O_CREAT | O_CLOEXEC, 0644));
    int copy = OK(dup(fd));
    put(fd, "abc");
    EQ(lseek(copy, 0, SEEK_CUR), 3);
    OK(fcntl(fd, F_SETFL, O_APPEND | O_NONBLOCK | O_WRONLY));
    int shown = O_ACCMODE | O_APPEND | O_NONBLOCK | O_CREAT | O_CLOEXEC;
    EQ(fcntl(copy, F_GETFL) & shown, O_RDWR | O_APPEND | O_NONBLOCK);
    EQ(fcntl(copy, F_GETFD), 0);
    EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
}

CASE(duplicating_onto_a_number) {
    int fd = file_with("a", "text");
    struct pipe_ends pipe = new_pipe(O_CLOEXEC);
    EQ(dup2(fd, pipe.writer), pipe.writer);
    SAME(get(pipe.reader), "");
    SAME(get(pipe.writer), "text");
    EQ(fcntl(pipe.writer, F_GETFD), 0);
    EQ(dup2(fd, fd), fd);
    FAILS(dup3(fd, fd, 0), EINVAL);
    EQ(dup3(fd, 100, O_CLOEXEC), 100);
    FAILS(dup2(UNOPENED, 100), EBADF);
    EQ(fcntl(100, F_GETFD), FD_CLOEXEC);
    FAILS(dup2(fd, -1), EBADF);
}

CASE(closing_a_range) {
    int fd = file_with("a", "");
    for (int number = 100; number < 104; number++) {
        OK(dup2(fd, number));
    }
    OK(syscall(SYS_close_range, 101, 102, 0));
    FAILS(fcntl(101, F_GETFD), EBADF);
    FAILS(fcntl(102, F_GETFD), EBADF);
    OK(fcntl(103, F_GETFD));
    OK(syscall(SYS_close_range, 101, ~0U, 0));
    FAILS(fcntl(103, F_GETFD), EBADF);
    OK(fcntl(100, F_GETFD));
    FAILS(syscall(SYS_close_range, 101, 100, 0), EINVAL);
}

CASE(generic_ioctls) {
    int waiting = 0;
    struct termios terminal;
    struct winsize window;
    struct pipe_ends pipe = new_pipe(0);
    OK(ioctl(pipe.reader, FIONBIO, &(int){1}));
    CHECK(fcntl(pipe.reader, F_GETFL) & O_NONBLOCK);
    OK(ioctl(pipe.reader, FIOCLEX));
    EQ(fcntl(pipe.reader, F_GETFD), FD_CLOEXEC);
    OK(ioctl(pipe.reader, FIONCLEX));
    EQ(fcntl(pipe.reader, F_GETFD), 0);
    put(pipe.writer, "abc");
    OK(ioctl(pipe.reader, FIONREAD, &waiting));
    EQ(waiting, 3);
    FAILS(tcgetattr(pipe.reader, &terminal), ENOTTY);
    FAILS(tcgetpgrp(pipe.reader), ENOTTY);
    FAILS(ioctl(file_with("a", ""), TIOCGWINSZ, &window), ENOTTY);
    FAILS(ioctl(UNOPENED, FIOCLEX), EBADF);
}

CASE(a_pipe_is_a_stream) {
    int ends[2];
    char byte;
    struct stat status;
    OK(syscall(SYS_pipe, ends));
    EQ(read(ends[0], &byte, 0), 0);
    put(ends[1], "one");
    put(ends[1], "two");
    EQ(read(ends[0], &byte, 1), 1);
    FAILS(write(ends[0], "x", 1), EBADF);
    FAILS(read(ends[1], &byte, 1), EBADF);
    FAILS(lseek(ends[0], 0, SEEK_CUR), ESPIPE);
    FAILS(pread(ends[0], &byte, 1, 0), ESPIPE);
    OK(fstat(ends[0], &status));
    CHECK(S_ISFIFO(status.st_mode));
    OK(close(ends[1]));
    SAME(get(ends[0]), "netwo");
    SAME(get(ends[0]), "");
    FAILS(pipe2(ends, O_APPEND), EINVAL);
}

CASE(a_pipe_has_a_capacity) {
    char block[2 * PAGE] = {0};
    struct pipe_ends pipe = new_pipe(O_NONBLOCK);
    FAILS(read(pipe.reader, block, 1), EAGAIN);
    EQ(fill(pipe.writer), fcntl(pipe.writer, F_GETPIPE_SZ));
    EQ(poll_one(pipe.writer, POLLOUT, 0), 0);
    EQ(read(pipe.reader, block, 1), 1);
    FAILS(write(pipe.writer, block, PIPE_BUF), EAGAIN);
    EQ(read(pipe.reader, block, PAGE - 1), PAGE - 1);
    EQ(write(pipe.writer, block, sizeof block), PAGE);
}

CASE(a_blocking_write_completes) {
    long size = 1 << 20;
    char *bytes = map_anonymous(size, MAP_PRIVATE);
    struct pipe_ends pipe = new_pipe(0);
    FORKED(child) {
        for (long i = 0; i < size; i++) {
            bytes[i] = (char)(i % 101);
        }
        EQ(write(pipe.writer, bytes, size), size);
    }
    OK(close(pipe.writer));
    long total = 0;
    for (int part; (part = OK(read(pipe.reader, bytes, 5000))) > 0; total += part) {
        EQ(bytes[0], total % 101);
    }
    EQ(total, size);
    EXITS(child, 0);
}

CASE(small_writes_do_not_interleave) {
    enum { WRITERS = 3, RECORDS = 100, SIZE = 3000 };
    char record[SIZE];
    struct pipe_ends pipe = new_pipe(0);
    for (int writer = 0; writer < WRITERS; writer++) {
        FORKED(child) {
            memset(record, 'a' + writer, SIZE);
            for (int i = 0; i < RECORDS; i++) {
                EQ(write(pipe.writer, record, SIZE), SIZE);
            }
        }
    }
    for (int i = 0; i < WRITERS * RECORDS; i++) {
        EQ(read(pipe.reader, record, SIZE), SIZE);
        EQ(memcmp(record, record + 1, SIZE - 1), 0);
    }
    for (int writer = 0; writer < WRITERS; writer++) {
        OK(wait(NULL));
    }
}

CASE(writing_to_a_closed_pipe) {
    struct pipe_ends pipe = new_pipe(0);
    OK(close(pipe.reader));
    FORKED(child) {
        put(pipe.writer, "x");
    }
    DIES(child, SIGPIPE);
    handle(SIGPIPE, note_signal, 0);
    FAILS(write(pipe.writer, "x", 1), EPIPE);
    EQ(signals_seen, 1);
}

CASE(opening_a_fifo_waits_for_the_other_end) {
    OK(syscall(SYS_mknod, "fifo", S_IFIFO | 0666, 0));
    EQ(status_of("fifo").st_mode, S_IFIFO | 0644);
    FORKED(child) {
        nap();
        put(OK(open("fifo", O_WRONLY)), "hello");
    }
    int reader = OK(open("fifo", O_RDONLY));
    SAME(get(reader), "hello");
    SAME(get(reader), "");
    EXITS(child, 0);
}

CASE(opening_a_fifo_without_waiting) {
    OK(mkfifoat(AT_FDCWD, "fifo", 0600));
    FAILS(mkfifo("fifo", 0600), EEXIST);
    FAILS(open("fifo", O_WRONLY | O_NONBLOCK), ENXIO);
    int reader = OK(open("fifo", O_RDONLY | O_NONBLOCK));
    SAME(get(reader), "");
    EQ(poll_one(reader, POLLIN, 0), 0);
    int both = OK(open("fifo", O_RDWR));
    put(both, "text");
    SAME(get(reader), "text");
    OK(close(both));
    EQ(poll_one(reader, POLLIN, 0), POLLHUP);
}

CASE(pages_are_spliced_through_a_pipe) {
    char text[8] = "";
    struct pipe_ends pipe = new_pipe(0);
    struct iovec parts[] = {{"ab", 2}, {"cd", 2}};
    struct iovec room = {text, sizeof text};
    EQ(vmsplice(pipe.writer, parts, 2, 0), 4);
    EQ(vmsplice(pipe.reader, &room, 1, 0), 4);
    SAME(text, "abcd");
    FAILS(vmsplice(pipe.reader, &room, 1, SPLICE_F_NONBLOCK), EAGAIN);
    FAILS(vmsplice(file_with("a", ""), parts, 2, 0), EBADF);
}
