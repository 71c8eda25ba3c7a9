// Flags that must do what they say, or be refused. The scratch folder must be on ext4.
#include "harness.h"
#include <linux/membarrier.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

enum { UNKNOWN_MAP_FLAG = 0x200000, UNKNOWN_OPEN_FLAG = 0x10000000, SECTOR = 512, NOBODY = 65534 };

static long map_with(int flags, int fd) { return (long)mmap(NULL, PAGE, PROT_READ, flags, fd, 0); }

static int file_in_memory(void) {
    int fd = OK(open("/dev/shm", O_TMPFILE | O_RDWR, 0600));
    put(fd, "text");
    return fd;
}

CASE(a_disk_has_no_synchronous_mappings) {
    int fd = file_with("f", "text");
    FAILS(map_with(MAP_SHARED_VALIDATE | MAP_SYNC, fd), EOPNOTSUPP);
    FAILS(map_with(MAP_SHARED | MAP_SYNC, fd), EOPNOTSUPP);
    FAILS(map_with(MAP_SHARED_VALIDATE | MAP_SYNC, file_in_memory()), EOPNOTSUPP);
    CHECK(map_with(MAP_SHARED | MAP_SYNC, file_in_memory()) != -1);
}

CASE(only_a_validated_mapping_refuses_unknown_flags) {
    int fd = file_with("f", "text");
    FAILS(map_with(MAP_SHARED_VALIDATE | UNKNOWN_MAP_FLAG, fd), EOPNOTSUPP);
    CHECK(map_with(MAP_SHARED | UNKNOWN_MAP_FLAG, fd) != -1);
    CHECK(map_with(MAP_SHARED_VALIDATE | MAP_POPULATE, fd) != -1);
    FAILS(map_with(MAP_SHARED_VALIDATE | MAP_ANONYMOUS, -1), EINVAL);
    FAILS(map_with(MAP_SHARED | MAP_HUGETLB, fd), EINVAL);
}

CASE(direct_transfers_must_be_aligned) {
    char *buffer = map_anonymous(3 * PAGE, MAP_PRIVATE);
    int fd = OK(open("f", O_RDWR | O_CREAT | O_DIRECT, 0600));
    EQ(write(fd, buffer, 2 * PAGE), 2 * PAGE);
    FAILS(write(fd, buffer, SECTOR - 1), EINVAL);
    FAILS(pwrite(fd, buffer, PAGE, 1), EINVAL);
    FAILS(pwrite(fd, buffer + 1, PAGE, 0), EINVAL);
    FAILS(pread(fd, buffer, SECTOR - 1, 0), EINVAL);
    FAILS(pread(fd, buffer, PAGE, 1), EINVAL);
    FAILS(pread(fd, buffer + 1, PAGE, 0), EINVAL);
    struct iovec uneven[] = {{buffer, 1}, {buffer + PAGE, PAGE - 1}};
    FAILS(pwritev(fd, uneven, 2, 0), EINVAL);
    FAILS(sendfile(fd, file_with("odd", "text"), NULL, 4), EINVAL);
    EQ(pwrite(fd, buffer, 0, 1), 0);
    EQ(status_of("f").st_size, 2 * PAGE);
}

CASE(a_direct_read_stops_at_the_end_of_the_file) {
    char *buffer = map_anonymous(PAGE, MAP_PRIVATE);
    file_with("f", "text");
    int fd = OK(open("f", O_RDWR | O_APPEND | O_DIRECT));
    EQ(read(fd, buffer, PAGE), 4);
    EQ(read(fd, buffer, PAGE), 0);
    FAILS(write(fd, buffer, PAGE), EINVAL);
}

CASE(direct_io_can_be_switched_for_regular_files_only) {
    int fd = file_with("f", "");
    OK(fcntl(fd, F_SETFL, O_DIRECT));
    CHECK(fcntl(fd, F_GETFL) & O_DIRECT);
    FAILS(write(fd, "x", 1), EINVAL);
    OK(fcntl(fd, F_SETFL, 0));
    put(fd, "x");
    FAILS(open(".", O_RDONLY | O_DIRECT), EINVAL);
    FAILS(open("/dev/null", O_RDONLY | O_DIRECT), EINVAL);
    FAILS(open("/proc/self/stat", O_RDONLY | O_DIRECT), EINVAL);
    FAILS(fcntl(OK(socket(AF_UNIX, SOCK_STREAM, 0)), F_SETFL, O_DIRECT), EINVAL);
}

CASE(a_file_in_memory_needs_no_alignment) {
    int fd = file_in_memory();
    // Linux before 6.6 refuses the flag itself.
    (void)fcntl(fd, F_SETFL, O_DIRECT);
    put(fd, "x");
    FAILS(fallocate(fd, FALLOC_FL_ZERO_RANGE, 0, 1), EOPNOTSUPP);
}

CASE(statx_gives_the_alignment) {
    struct statx status;
    int fd = OK(open("f", O_RDWR | O_CREAT | O_DIRECT, 0600));
    OK(statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &status));
    CHECK(status.stx_mask & STATX_DIOALIGN);
    long unit = status.stx_dio_offset_align;
    char *buffer = map_anonymous(2 * PAGE, MAP_PRIVATE) + status.stx_dio_mem_align;
    EQ(pwrite(fd, buffer, unit, unit), unit);
    FAILS(pwrite(fd, buffer, unit, unit / 2), EINVAL);
    OK(statx(AT_FDCWD, ".", 0, STATX_DIOALIGN, &status));
    EQ(status.stx_mask & STATX_DIOALIGN, 0);
    FAILS(statx(AT_FDCWD, ".", 0, STATX__RESERVED, &status), EINVAL);
    FAILS(statx(AT_FDCWD, ".", AT_STATX_SYNC_TYPE, 0, &status), EINVAL);
}

CASE(status_flags_show_only_what_took_effect) {
    int fd = OK(open("f", O_RDWR | O_CREAT | UNKNOWN_OPEN_FLAG, 0600));
    OK(fcntl(fd, F_SETFL, O_ASYNC));
    EQ(fcntl(fd, F_GETFL) & (UNKNOWN_OPEN_FLAG | O_ASYNC), 0);
    FAILS(ioctl(fd, FIOASYNC, &(int){1}), ENOTTY);
    FAILS(fcntl(fd, F_SETOWN, INT_MAX), ESRCH);
}

CASE(only_an_owner_may_leave_access_times_alone) {
    if (geteuid() == 0) {
        OK(setuid(NOBODY));
    }
    FAILS(open("/", O_RDONLY | O_NOATIME), EPERM);
    FAILS(fcntl(OK(open("/", O_RDONLY)), F_SETFL, O_NOATIME), EPERM);
}

static int give_name(int fd, const char *name) {
    char path[32];
    OK(snprintf(path, sizeof path, "/proc/self/fd/%d", fd));
    return linkat(AT_FDCWD, path, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

CASE(a_file_with_no_name_gets_one_only_if_it_was_made_to) {
    FAILS(give_name(OK(open(".", O_TMPFILE | O_RDWR | O_EXCL, 0600)), "f"), ENOENT);
    int fd = OK(open(".", O_TMPFILE | O_RDWR, 0600));
    OK(give_name(fd, "f"));
    OK(unlink("f"));
    FAILS(give_name(fd, "f"), ENOENT);
}

CASE(advice_about_files_is_checked) {
    int fd = file_with("f", "text");
    OK(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
    FAILS(sync_file_range(fd, 0, 0, 8), EINVAL);
    FAILS(sync_file_range(fd, -1, 0, 0), EINVAL);
    EQ(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
    EQ(posix_fadvise(fd, 0, 0, 99), EINVAL);
    EQ(posix_fadvise(fd, 0, -1, POSIX_FADV_NORMAL), EINVAL);
    OK(readahead(fd, 0, 1));
    FAILS(readahead(OK(open("f", O_WRONLY)), 0, 1), EBADF);
    FAILS(readahead(new_pipe(0).reader, 0, 1), EINVAL);
    FAILS(splice(fd, NULL, new_pipe(0).writer, NULL, 1, 0x100), EINVAL);
}

CASE(advice_about_memory_is_checked) {
    char *shared = map_anonymous(PAGE, MAP_SHARED);
    FAILS(madvise(shared, PAGE, MADV_FREE), EINVAL);
    OK(madvise(shared, PAGE, MADV_POPULATE_WRITE));
    OK(mprotect(shared, PAGE, PROT_READ));
    FAILS(madvise(shared, PAGE, MADV_POPULATE_WRITE), EINVAL);
    OK(mprotect(shared, PAGE, PROT_NONE));
    FAILS(madvise(shared, PAGE, MADV_POPULATE_READ), EINVAL);
    FAILS(mlock2(shared, PAGE, 2), EINVAL);
    FAILS(mlockall(0), EINVAL);
    FAILS(mlockall(MCL_ONFAULT), EINVAL);
    FAILS(mlockall(MCL_CURRENT | 8), EINVAL);
}

CASE(a_private_barrier_needs_registration) {
    FAILS(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0), EPERM);
    OK(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0));
    OK(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0));
    FAILS(syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE, 0, 0), EPERM);
}

static int watch(int set, int operation, int fd, unsigned events) {
    return epoll_ctl(set, operation, fd, &(struct epoll_event){.events = events});
}

CASE(an_exclusive_interest_cannot_change) {
    int set = OK(epoll_create1(0));
    int fd = new_pipe(0).reader;
    FAILS(watch(set, EPOLL_CTL_ADD, fd, EPOLLEXCLUSIVE | EPOLLONESHOT), EINVAL);
    FAILS(watch(set, EPOLL_CTL_ADD, OK(epoll_create1(0)), EPOLLEXCLUSIVE), EINVAL);
    OK(watch(set, EPOLL_CTL_ADD, fd, EPOLLEXCLUSIVE | EPOLLIN));
    FAILS(watch(set, EPOLL_CTL_MOD, fd, EPOLLIN), EINVAL);
}

CASE(a_watch_can_leave_out_unlinked_files) {
    int fd = file_with("f", "");
    OK(unlink("f"));
    int all = OK(inotify_init());
    int named = OK(inotify_init());
    FAILS(inotify_add_watch(all, ".", IN_MODIFY | 0x100000), EINVAL);
    OK(inotify_add_watch(all, ".", IN_MODIFY));
    OK(inotify_add_watch(named, ".", IN_MODIFY | IN_EXCL_UNLINK));
    put(fd, "x");
    EQ(poll_one(all, POLLIN, 0), POLLIN);
    EQ(poll_one(named, POLLIN, 0), 0);
}

CASE(coarse_and_raw_clocks_have_no_timers) {
    struct timespec moment = from_ns(1);
    EQ(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &moment, NULL), EOPNOTSUPP);
    FAILS(timer_create(CLOCK_REALTIME_COARSE, NULL, &(timer_t){0}), EOPNOTSUPP);
}

CASE(other_calls_check_their_flags) {
    char byte;
    FAILS(syscall(SYS_getrandom, &byte, 1, GRND_RANDOM | GRND_INSECURE), EINVAL);
    FAILS(prctl(PR_SET_NO_NEW_PRIVS, 1L, 1L, 0L, 0L), EINVAL);
    sigset_t set = mask_signal(SIG_BLOCK, SIGUSR1);
    FAILS(signalfd(OK(signalfd(-1, &set, 0)), &set, 1), EINVAL);
}
