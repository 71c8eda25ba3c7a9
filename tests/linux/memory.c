// The heap, mappings and code written at run time.
#include "harness.h"

enum { READ_WRITE = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

static char *map_file(int fd, long size, int protection, int sharing) {
    char *memory = mmap(NULL, size, protection, sharing, fd, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static int signal_from_store(volatile char *address) {
    FORKED(child) {
        *address = 1;
    }
    return WTERMSIG(wait_status(child));
}

static int signal_from_load(const volatile char *address) {
    FORKED(child) {
        (void)*address;
    }
    return WTERMSIG(wait_status(child));
}

static void emit_return(char *code, int value) {
    code[0] = '\xb8';
    memcpy(code + 1, &value, sizeof value);
    code[5] = '\xc3';
}

static int call(char *code) { return ((int (*)(void))code)(); }

CASE(the_break_moves) {
    char *start = sbrk(0);
    OK(brk(start + 8 * PAGE));
    start[4 * PAGE] = 1;
    OK(brk(start));
    EQ(signal_from_load(start + 4 * PAGE), SIGSEGV);
    OK(brk(start + 8 * PAGE));
    EQ(start[4 * PAGE], 0);
    EQ(syscall(SYS_brk, 1), start + 8 * PAGE);
}

CASE(unmapping_splits_a_mapping) {
    char *pages = map_anonymous(3 * PAGE, MAP_PRIVATE | MAP_POPULATE);
    EQ((uintptr_t)pages % PAGE, 0);
    memset(pages, 1, 3 * PAGE);
    OK(munmap(pages + PAGE, 1));
    OK(munmap(pages + PAGE, PAGE));
    EQ(signal_from_load(pages + PAGE), SIGSEGV);
    EQ(pages[PAGE - 1] + pages[2 * PAGE], 2);
    FAILS(mprotect(pages, 3 * PAGE, READ_WRITE), ENOMEM);
    EQ(mmap(pages + PAGE, PAGE, READ_WRITE, ANONYMOUS, -1, 0), pages + PAGE);
    EQ(pages[PAGE], 0);
}

CASE(fixed_mappings) {
    char *pages = map_anonymous(2 * PAGE, MAP_PRIVATE);
    memset(pages, 1, 2 * PAGE);
    CHECK(mmap(pages, PAGE, READ_WRITE, ANONYMOUS, -1, 0) != pages);
    FAILS(mmap(pages, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
    EQ(mmap(pages, PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0), pages);
    CHECK(pages[0] == 0 && pages[PAGE] == 1);
}

CASE(a_large_reservation_is_committed_in_pieces) {
    long size = 16L << 30;
    char *area = mmap(NULL, size, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(area != MAP_FAILED);
    OK(mprotect(area + size - PAGE, PAGE, READ_WRITE));
    area[size - 1] = 1;
    FORKED(child) {
        EQ(area[size - 1], 1);
    }
    EXITS(child, 0);
    EQ(signal_from_load(area), SIGSEGV);
    OK(munmap(area, size));
}

CASE(mapping_errors) {
    char *page = map_anonymous(PAGE, MAP_PRIVATE);
    int fd = file_with("a", "text");
    int read_only = OK(open("a", O_RDONLY));
    FAILS(mmap(NULL, 0, PROT_READ, ANONYMOUS, -1, 0), EINVAL);
    FAILS(mmap(NULL, 1L << 60, PROT_READ, ANONYMOUS, -1, 0), ENOMEM);
    FAILS(mmap(NULL, PAGE, PROT_READ, MAP_ANONYMOUS, -1, 0), EINVAL);
    FAILS(mmap(page + 1, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0), EINVAL);
    FAILS(syscall(SYS_mmap, NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 1L), EINVAL);
    FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, UNOPENED, 0), EBADF);
    FAILS(mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, read_only, 0), EACCES);
    FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, OK(open("a", O_WRONLY)), 0), EACCES);
    FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, new_pipe(0).reader, 0), ENODEV);
    FAILS(mprotect(map_file(read_only, PAGE, PROT_READ, MAP_SHARED), PAGE, READ_WRITE), EACCES);
    FAILS(mprotect(page + 1, PAGE, PROT_READ), EINVAL);
    FAILS(munmap(page + 1, PAGE), EINVAL);
    FAILS(munmap(page, 0), EINVAL);
}

CASE(protection_changes_keep_contents) {
    char *pages = map_anonymous(2 * PAGE, MAP_PRIVATE);
    pages[0] = 7;
    OK(mprotect(pages, PAGE, PROT_NONE));
    EQ(signal_from_load(pages), SIGSEGV);
    FORKED(child) {
        OK(mprotect(pages, PAGE, PROT_READ));
        EQ(pages[0], 7);
    }
    EXITS(child, 0);
    OK(mprotect(pages, PAGE, PROT_READ));
    EQ(pages[0], 7);
    EQ(signal_from_store(pages), SIGSEGV);
    EQ(signal_from_store(pages + PAGE), 0);
}

CASE(only_shared_memory_is_shared_with_a_child) {
    char *shared = map_anonymous(PAGE, MAP_SHARED);
    char *own = map_anonymous(PAGE, MAP_PRIVATE);
    EQ(signal_from_store(shared), 0);
    EQ(signal_from_store(own), 0);
    CHECK(*shared == 1 && *own == 0);
}

CASE(a_private_file_mapping_is_a_copy) {
    int fd = file_with("a", "first");
    EQ(pwrite(fd, "second", 6, PAGE), 6);
    char *mapped = mmap(NULL, PAGE, READ_WRITE, MAP_PRIVATE, fd, PAGE);
    OK(close(fd));
    SAME(mapped, "second");
    mapped[0] = 'S';
    SAME(contents("a") + PAGE, "second");
    OK(madvise(mapped, PAGE, MADV_DONTNEED));
    SAME(mapped, "second");
}

CASE(a_shared_file_mapping_is_the_file) {
    int fd = file_with("a", "abcd");
    char *first = map_file(fd, PAGE, READ_WRITE, MAP_SHARED);
    char *second = map_file(fd, PAGE, PROT_READ, MAP_SHARED);
    first[0] = 'A';
    EQ(pwrite(fd, "B", 1, 1), 1);
    FORKED(child) {
        map_file(OK(open("a", O_RDWR)), PAGE, READ_WRITE, MAP_SHARED)[2] = 'C';
    }
    EXITS(child, 0);
    SAME(second, "ABCd");
    SAME(contents("a"), "ABCd");
    OK(msync(first, PAGE, MS_SYNC));
    first[3] = 'D';
    OK(munmap(first, PAGE));
    SAME(contents("a"), "ABCD");
    OK(close(fd));
    OK(unlink("a"));
    SAME(second, "ABCD");
}

CASE(a_mapping_far_past_the_end_follows_the_file) {
    int fd = file_with("a", "text");
    char *mapped = map_file(fd, 10L << 30, PROT_READ, MAP_SHARED);
    OK(madvise(mapped, 10L << 30, MADV_RANDOM));
    EQ(mapped[PAGE - 1], 0);
    EQ(signal_from_load(mapped + PAGE), SIGBUS);
    EQ(pwrite(fd, "grown", 5, 100 * PAGE), 5);
    SAME(mapped + 100 * PAGE, "grown");
    EQ(mapped[PAGE], 0);
    OK(ftruncate(fd, 2));
    SAME(mapped, "te");
    EQ(signal_from_load(mapped + 100 * PAGE), SIGBUS);
}

CASE(calls_read_and_write_through_mappings) {
    char *mapped = map_file(file_with("a", "abcdef"), PAGE, READ_WRITE, MAP_SHARED);
    struct pipe_ends pipe = new_pipe(0);
    EQ(write(pipe.writer, mapped, 3), 3);
    EQ(read(pipe.reader, mapped + 3, 3), 3);
    SAME(contents("a"), "abcabc");
}

CASE(remapping) {
    char *pages = map_anonymous(3 * PAGE, MAP_PRIVATE);
    pages[0] = 7;
    FAILS(mremap(pages, PAGE, 2 * PAGE, 0), ENOMEM);
    char *moved = mremap(pages, PAGE, 100 * PAGE, MREMAP_MAYMOVE);
    CHECK(moved != MAP_FAILED && moved != pages);
    CHECK(moved[0] == 7 && moved[99 * PAGE] == 0);
    FAILS(mremap(pages, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EFAULT);
    EQ(mremap(moved, 100 * PAGE, PAGE, 0), moved);
    EQ(signal_from_load(moved + PAGE), SIGSEGV);
    EQ(mremap(moved, PAGE, 2 * PAGE, 0), moved);
    EQ(moved[PAGE], 0);
}

CASE(advice) {
    char *own = map_anonymous(2 * PAGE, MAP_PRIVATE);
    char *shared = map_anonymous(PAGE, MAP_SHARED);
    own[0] = own[PAGE] = shared[0] = 1;
    OK(madvise(own, PAGE, MADV_DONTNEED));
    OK(madvise(shared, PAGE, MADV_DONTNEED));
    CHECK(own[0] == 0 && own[PAGE] == 1 && shared[0] == 1);
    OK(madvise(own, PAGE, MADV_FREE));
    own[0] = 2;
    OK(madvise(own, PAGE, MADV_WILLNEED));
    CHECK(madvise(own, PAGE, MADV_HUGEPAGE) == 0 || errno == EINVAL);
    EQ(own[0], 2);
    FAILS(madvise(own, PAGE, 12345), EINVAL);
    FAILS(madvise(own + 1, PAGE, MADV_DONTNEED), EINVAL);
    OK(munmap(own, PAGE));
    FAILS(madvise(own, PAGE, MADV_DONTNEED), ENOMEM);
}

CASE(any_mapping_can_be_kept_from_a_child) {
    int fd = file_with("file", "text");
    OK(ftruncate(fd, 2 * PAGE));
    char *heap = (char *)(((uintptr_t)sbrk(3 * PAGE) + PAGE - 1) & -PAGE);
    char *areas[] = {heap, map_anonymous(2 * PAGE, MAP_PRIVATE),
                     map_anonymous(2 * PAGE, MAP_SHARED),
                     map_file(fd, 2 * PAGE, READ_WRITE, MAP_PRIVATE),
                     map_file(fd, 2 * PAGE, READ_WRITE, MAP_SHARED)};
    for (size_t i = 0; i < sizeof areas / sizeof *areas; i++) {
        char *area = areas[i];
        OK(madvise(area, PAGE, MADV_DONTFORK));
        area[0] = 1;
        EQ(signal_from_load(area), SIGSEGV);
        EQ(signal_from_load(area + PAGE), 0);
        OK(madvise(area, PAGE, MADV_DOFORK));
        FORKED(child) {
            EQ(area[0], 1);
        }
        EQ(wait_status(child), 0);
    }
}

CASE(advice_about_fork_follows_a_mapping_that_grows) {
    FAILS(madvise(map_anonymous(PAGE, MAP_SHARED), PAGE, MADV_WIPEONFORK), EINVAL);
    char *area = map_anonymous(PAGE, MAP_PRIVATE);
    OK(madvise(area, PAGE, MADV_WIPEONFORK));
    OK(madvise(area, PAGE, MADV_DONTFORK));
    area = mremap(area, PAGE, 2 * PAGE, MREMAP_MAYMOVE);
    CHECK(area != MAP_FAILED);
    area[0] = area[PAGE] = 1;
    EQ(signal_from_load(area + PAGE), SIGSEGV);
    OK(madvise(area, 2 * PAGE, MADV_DOFORK));
    OK(madvise(area, PAGE, MADV_KEEPONFORK));
    FORKED(child) {
        CHECK(area[0] == 1 && area[PAGE] == 0);
    }
    EQ(wait_status(child), 0);
}

CASE(the_stack_grows) {
    volatile char deep[4 << 20];
    for (long i = sizeof deep - 1; i >= 0; i -= PAGE) {
        deep[i] = 1;
    }
    EQ(deep[PAGE - 1], 1);
}

CASE(code_is_replaced_between_protection_changes) {
    char *code = map_anonymous(PAGE, MAP_PRIVATE);
    for (int i = 0; i < 5; i++) {
        OK(mprotect(code, PAGE, READ_WRITE));
        emit_return(code, i);
        OK(mprotect(code, PAGE, PROT_READ | PROT_EXEC));
        EQ(call(code), i);
    }
}

CASE(code_is_replaced_in_place) {
    char *code = mmap(NULL, PAGE, READ_WRITE | PROT_EXEC, ANONYMOUS, -1, 0);
    for (int i = 0; i < 100; i++) {
        emit_return(code, i);
        EQ(call(code), i);
    }
    FORKED(child) {
        emit_return(code, -1);
        EQ(call(code), -1);
    }
    EXITS(child, 0);
    EQ(call(code), 99);
}

CASE(code_is_replaced_by_a_new_mapping) {
    char *place = map_anonymous(PAGE, MAP_PRIVATE);
    char code[6];
    int fd = file_with("a", "");
    for (int i = 0; i < 3; i++) {
        emit_return(code, i);
        EQ(pwrite(fd, code, sizeof code, 0), sizeof code);
        EQ(mmap(place, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0), place);
        EQ(call(place), i);
    }
}

CASE(a_mapping_grows_down_until_it_nears_another) {
    const long size = 4L << 20;
    char *bottom = map_anonymous(size, MAP_PRIVATE);
    volatile char *top = bottom + size - PAGE;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_GROWSDOWN;
    OK(munmap(bottom + PAGE, size - PAGE));
    EQ(mmap((char *)top, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0), top);
    top[-1] = 1;
    top[-20 * PAGE] = 2;
    EQ(top[-1] + top[-20 * PAGE], 3);
    FORKED(child) {
        ((volatile char *)bottom)[2 * PAGE] = 1;
    }
    DIES(child, SIGSEGV);
}
