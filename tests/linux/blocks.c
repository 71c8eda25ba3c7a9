// Holes, and the blocks that files take.
#include "harness.h"
#include <linux/fs.h>

static long blocks_of(int fd) {
    struct stat status;
    OK(fstat(fd, &status));
    return status.st_blocks * 512 / PAGE;
}

static char *map_shared(int fd, long size) {
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

CASE(only_what_was_written_takes_blocks) {
    int fd = file_with("a", "");
    OK(ftruncate(fd, 100 * PAGE));
    EQ(blocks_of(fd), 0);
    FAILS(lseek(fd, 0, SEEK_DATA), ENXIO);
    EQ(pwrite(fd, "ab", 2, 10 * PAGE - 1), 2);
    EQ(blocks_of(fd), 2);
    EQ(lseek(fd, 5, SEEK_HOLE), 5);
    EQ(lseek(fd, 5, SEEK_DATA), 9 * PAGE);
    EQ(lseek(fd, 9 * PAGE, SEEK_HOLE), 11 * PAGE);
    OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 1, 10 * PAGE));
    EQ(blocks_of(fd), 1);
    EQ(lseek(fd, 5, SEEK_DATA), 10 * PAGE);
    OK(ftruncate(fd, PAGE));
    EQ(blocks_of(fd), 0);
}

CASE(reserved_blocks_count_until_a_truncation) {
    int fd = file_with("a", "text");
    OK(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, 8 * PAGE));
    EQ(blocks_of(fd), 8);
    EQ(status_of("a").st_size, 4);
    OK(fallocate(fd, 0, 0, 3 * PAGE));
    EQ(blocks_of(fd), 8);
    OK(ftruncate(fd, 3 * PAGE));
    EQ(blocks_of(fd), 3);
}

CASE(a_store_fills_a_hole_and_moves_the_time) {
    int fd = file_with("a", "");
    OK(ftruncate(fd, 4 * PAGE));
    OK(futimens(fd, (struct timespec[]){{1, 0}, {1, 0}}));
    char *memory = map_shared(fd, 4 * PAGE);
    memory[0] = 'x';
    CHECK(blocks_of(fd) >= 1);
    EQ(lseek(fd, 0, SEEK_DATA), 0);
    OK(msync(memory, PAGE, MS_SYNC));
    CHECK(status_of("a").st_mtime > 1);
    memory[1] = 'y';
    OK(futimens(fd, (struct timespec[]){{2, 0}, {2, 0}}));
    OK(fsync(fd));
    EQ(status_of("a").st_mtime, 2);
}

CASE(advice_punches_a_hole_in_shared_memory) {
    int fd = OK(memfd_create("pages", 0));
    OK(ftruncate(fd, 2 * PAGE));
    char *views[] = {map_shared(fd, 2 * PAGE), map_anonymous(2 * PAGE, MAP_SHARED)};
    for (int i = 0; i < COUNT(views); i++) {
        memset(views[i], 1, 2 * PAGE);
        OK(madvise(views[i] + PAGE, PAGE, MADV_REMOVE));
    }
    EQ(blocks_of(fd), 1);
    for (int i = 0; i < COUNT(views); i++) {
        CHECK(views[i][PAGE - 1] == 1 && views[i][PAGE] == 0);
    }
    FAILS(madvise(map_anonymous(PAGE, MAP_PRIVATE), PAGE, MADV_REMOVE), EINVAL);
}

CASE(a_file_has_flags_and_a_hint_for_its_disk) {
    int fd = file_with("a", "");
    int flags = 0;
    uint64_t hint = RWH_WRITE_LIFE_SHORT;
    OK(ioctl(fd, FS_IOC_GETFLAGS, &flags));
    EQ(flags & (FS_IMMUTABLE_FL | FS_APPEND_FL), 0);
    OK(ioctl(fd, FS_IOC_SETFLAGS, &flags));
    FAILS(ioctl(fd, BLKSSZGET, &flags), ENOTTY);
    OK(fcntl(fd, F_SET_RW_HINT, &hint));
    hint = 99;
    FAILS(fcntl(fd, F_SET_RW_HINT, &hint), EINVAL);
    OK(fcntl(OK(open("a", O_RDONLY)), F_GET_RW_HINT, &hint));
    EQ(hint, RWH_WRITE_LIFE_SHORT);
}
