// Seals on files in memory.
#include "harness.h"
#include <linux/magic.h>
#include <sys/vfs.h>

static int sealed(int seals) {
    int fd = OK(memfd_create("sealed", MFD_ALLOW_SEALING));
    put(fd, "text");
    OK(fcntl(fd, F_ADD_SEALS, seals));
    EQ(fcntl(fd, F_GET_SEALS), seals);
    return fd;
}

static char *map(int fd, int protection, int sharing) {
    return mmap(NULL, PAGE, protection, sharing, fd, 0);
}

CASE(only_some_files_take_seals) {
    struct statfs system;
    int plain = OK(memfd_create("plain", 0));
    OK(fstatfs(plain, &system));
    EQ(system.f_type, TMPFS_MAGIC);
    EQ(fcntl(plain, F_GET_SEALS), F_SEAL_SEAL);
    FAILS(fcntl(plain, F_ADD_SEALS, F_SEAL_GROW), EPERM);
    FAILS(fcntl(sealed(F_SEAL_SEAL), F_ADD_SEALS, F_SEAL_GROW), EPERM);
    FAILS(fcntl(sealed(0), F_ADD_SEALS, 1 << 20), EINVAL);
    FAILS(fcntl(file_with("a", ""), F_GET_SEALS), EINVAL);
}

CASE(the_size_is_sealed_in_each_direction) {
    int fd = sealed(F_SEAL_GROW);
    FAILS(write(fd, "x", 1), EPERM);
    FAILS(ftruncate(fd, 5), EPERM);
    FAILS(fallocate(fd, 0, 0, 5), EPERM);
    EQ(pwrite(fd, "n", 1, 0), 1);
    OK(ftruncate(fd, 3));
    fd = sealed(F_SEAL_SHRINK);
    FAILS(ftruncate(fd, 3), EPERM);
    OK(ftruncate(fd, 5));
}

CASE(sealed_bytes_cannot_change) {
    int fd = sealed(F_SEAL_WRITE);
    FAILS(pwrite(fd, "x", 1, 0), EPERM);
    FAILS(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 1), EPERM);
    FAILS(map(fd, PROT_WRITE, MAP_SHARED), EPERM);
    map(fd, PROT_READ | PROT_WRITE, MAP_PRIVATE)[0] = 'x';
    SAME(map(fd, PROT_READ, MAP_PRIVATE), "text");
}

CASE(a_mapping_that_was_there_first_may_still_write) {
    int fd = sealed(0);
    char *early = map(fd, PROT_READ | PROT_WRITE, MAP_SHARED);
    FAILS(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE), EBUSY);
    OK(fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE));
    char *late = map(fd, PROT_READ, MAP_SHARED);
    FAILS(mprotect(late, PAGE, PROT_WRITE), EACCES);
    FAILS(pwrite(fd, "x", 1, 0), EPERM);
    early[0] = 'n';
    SAME(late, "next");
    OK(munmap(early, PAGE));
    OK(munmap(late, PAGE));
    OK(fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE));
}
