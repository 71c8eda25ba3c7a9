// flock, POSIX record locks and open file description locks.
#include "harness.h"
#include <sys/file.h>

static int lock(int fd, int command, int type, off_t start, off_t length) {
    return fcntl(fd, command, &(struct flock){(short)type, SEEK_SET, start, length, 0});
}

// The lock that would stop a stranger from writing this byte.
static struct flock lock_at(int fd, off_t byte) {
    struct flock found = {F_WRLCK, SEEK_SET, byte, 1, 0};
    OK(fcntl(fd, F_OFD_GETLK, &found));
    return found;
}

static int reopen(void) { return OK(open("a", O_RDWR | O_CREAT, 0644)); }

CASE(flock_shares_and_excludes) {
    int first = reopen();
    int second = reopen();
    OK(flock(first, LOCK_SH));
    OK(flock(second, LOCK_SH));
    FAILS(flock(reopen(), LOCK_EX | LOCK_NB), EWOULDBLOCK);
    OK(flock(second, LOCK_UN));
    OK(flock(first, LOCK_EX | LOCK_NB));
    FAILS(flock(second, LOCK_SH | LOCK_NB), EWOULDBLOCK);
    OK(lock(second, F_SETLK, F_WRLCK, 0, 0));
    FAILS(flock(first, LOCK_SH | LOCK_EX), EINVAL);
    FAILS(flock(UNOPENED, LOCK_SH), EBADF);
}

CASE(flock_lasts_until_the_last_close) {
    int fd = reopen();
    int copy = OK(dup(fd));
    FORKED(child) {
        OK(flock(fd, LOCK_EX));
    }
    EXITS(child, 0);
    OK(close(fd));
    FAILS(flock(reopen(), LOCK_EX | LOCK_NB), EWOULDBLOCK);
    OK(close(copy));
    OK(flock(reopen(), LOCK_EX | LOCK_NB));
}

CASE(death_hands_locks_to_waiters) {
    struct pipe_ends locked = new_pipe(0);
    for (int kind = 0; kind < 3; kind++) {
        int command = kind == 1 ? F_SETLKW : F_OFD_SETLKW;
        FORKED(child) {
            OK(kind ? lock(reopen(), command, F_WRLCK, 0, 0) : flock(reopen(), LOCK_EX));
            put(locked.writer, "x");
            nap();
            file_with("done", "");
            raise(SIGKILL);
        }
        get(locked.reader);
        int fd = reopen();
        OK(kind ? lock(fd, command, F_WRLCK, 0, 0) : flock(fd, LOCK_EX));
        OK(unlink("done"));
        DIES(child, SIGKILL);
        OK(close(fd));
    }
}

CASE(record_locks_belong_to_a_process) {
    int fd = reopen();
    OK(lock(fd, F_SETLK, F_WRLCK, 10, 10));
    OK(lock(reopen(), F_SETLK, F_WRLCK, 10, 10));
    OK(lock(fd, F_SETLK, F_RDLCK, 30, 0));
    FORKED(child) {
        struct flock found = {F_RDLCK, SEEK_SET, 0, 0, 0};
        OK(fcntl(fd, F_GETLK, &found));
        CHECK(found.l_type == F_WRLCK && found.l_start == 10 && found.l_len == 10);
        EQ(found.l_pid, getppid());
        FAILS(lock(fd, F_SETLK, F_RDLCK, 19, 1), EAGAIN);
        FAILS(lock(fd, F_SETLK, F_WRLCK, 1L << 40, 1), EAGAIN);
        OK(lock(fd, F_SETLK, F_WRLCK, 20, 10));
        OK(lock(fd, F_SETLK, F_RDLCK, 30, 10));
    }
    EXITS(child, 0);
    EQ(lock_at(fd, 10).l_type, F_WRLCK);
    OK(close(reopen()));
    EQ(lock_at(fd, 10).l_type, F_UNLCK);
}

CASE(record_locks_split_and_merge) {
    int fd = reopen();
    OK(lock(fd, F_SETLK, F_WRLCK, 0, 30));
    OK(lock(fd, F_SETLK, F_UNLCK, 10, 10));
    EQ(lock_at(fd, 0).l_len, 10);
    EQ(lock_at(fd, 15).l_type, F_UNLCK);
    EQ(lock_at(fd, 25).l_start, 20);
    OK(lock(fd, F_SETLK, F_RDLCK, 5, 20));
    EQ(lock_at(fd, 22).l_type, F_RDLCK);
    OK(lock(fd, F_SETLK, F_WRLCK, 5, 20));
    EQ(lock_at(fd, 15).l_len, 30);
}

CASE(description_locks_belong_to_an_open_file) {
    int first = reopen();
    int second = reopen();
    OK(lock(first, F_OFD_SETLK, F_WRLCK, 0, 0));
    OK(close(reopen()));
    FAILS(lock(second, F_OFD_SETLK, F_RDLCK, 0, 1), EAGAIN);
    FAILS(lock(second, F_SETLK, F_RDLCK, 0, 1), EAGAIN);
    EQ(lock_at(first, 0).l_type, F_UNLCK);
    EQ(lock_at(second, 0).l_pid, -1);
    OK(close(first));
    OK(lock(second, F_OFD_SETLK, F_WRLCK, 0, 0));
}

CASE(lock_errors) {
    int fd = reopen();
    FAILS(lock(OK(open("a", O_RDONLY)), F_SETLK, F_WRLCK, 0, 0), EBADF);
    FAILS(lock(fd, F_SETLK, F_WRLCK, -1, 1), EINVAL);
    FAILS(lock(fd, F_SETLK, 42, 0, 0), EINVAL);
    OK(lock(fd, F_OFD_SETLK, F_WRLCK, 0, 0));
    OK(flock(fd, LOCK_EX));
    tick(note_signal, 0);
    FAILS(lock(reopen(), F_OFD_SETLKW, F_WRLCK, 0, 0), EINTR);
    FAILS(flock(reopen(), LOCK_EX), EINTR);
}
