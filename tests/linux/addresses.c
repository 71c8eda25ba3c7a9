// The whole address space, pages shared at a fork, and the vDSO.
#include "harness.h"

#include <sys/auxv.h>
#include <sys/time.h>

enum { READ_WRITE = PROT_READ | PROT_WRITE, RESERVE = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };
static const size_t GIB = 1UL << 30;
static const size_t TIB = 1UL << 40;

static char *reserve(size_t address, size_t size, int protection, int flags) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    char *memory = mmap((void *)address, size, protection, RESERVE | flags, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void store_faults(volatile char *address) {
    FORKED(child) {
        *address = 1;
    }
    DIES(child, SIGSEGV);
}

CASE(a_reservation_of_many_tebibytes_is_committed_in_parts) {
    char *memory = reserve(0, 16 * TIB, PROT_NONE, 0);
    for (size_t offset = 0; offset < 16 * TIB; offset += 3 * TIB) {
        OK(mprotect(memory + offset, PAGE, READ_WRITE));
        memory[offset] = (char)(offset / TIB);
    }
    EQ(memory[15 * TIB], 15);
    store_faults(memory + 15 * TIB + PAGE);
    OK(munmap(memory, 16 * TIB));
    store_faults(memory + 15 * TIB);
}

CASE(a_huge_writable_mapping_serves_code_calls_and_children) {
    char *memory = reserve(0, 4 * TIB, READ_WRITE, 0);
    int ends[2];
    OK(pipe(ends));
    memset(memory + TIB - PAGE, 7, 2 * PAGE);
    EQ(write(ends[1], memory + TIB - 1, 2), 2);
    EQ(read(ends[0], memory + 3 * TIB - 1, 2), 2);
    FORKED(child) {
        EQ(memory[3 * TIB] + memory[TIB] + memory[2 * TIB], 14);
    }
    EXITS(child, 0);
    OK(madvise(memory, 2 * TIB, MADV_DONTNEED));
    EQ(memory[TIB] + memory[3 * TIB], 7);
}

CASE(high_hints_and_fixed_addresses_are_honoured) {
    EQ((size_t)reserve(20 * TIB, PAGE, READ_WRITE, 0), 20 * TIB);
    for (size_t address = 21 * TIB; address < 40 * TIB; address += TIB)
        EQ((size_t)reserve(address, GIB, PROT_NONE, 0), address);
    char *fixed = reserve(60 * TIB - PAGE, 2 * PAGE, READ_WRITE, MAP_FIXED_NOREPLACE);
    memcpy(fixed + PAGE - 2, "both", 5);
    char *moved = mremap(fixed, 2 * PAGE, 3 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, fixed + TIB);
    SAME(moved + PAGE - 2, "both");
    FAILS((long)mmap(fixed + (1UL << 60), PAGE, PROT_READ, RESERVE | MAP_FIXED, -1, 0), ENOMEM);
}

CASE(code_runs_at_a_high_address) {
    char *code = reserve(50 * TIB, PAGE, READ_WRITE | PROT_EXEC, MAP_FIXED_NOREPLACE);
    // This is `mov eax, [rip + 1]; ret`, and then the number.
    memcpy(code, "\x8b\x05\x01\0\0\0\xc3\x2a\0\0", 11);
    EQ(((int (*)(void))code)(), 42);
}

CASE(a_pointer_with_one_wrong_byte_faults) {
    static char variable;
    for (size_t byte = 1; byte < 256; byte += 23)
        store_faults(&variable + (byte << 32));
}

CASE(generations_keep_their_own_writes_to_a_large_heap) {
    const size_t size = 8 << 20;
    char *heap = reserve(0, size, READ_WRITE, 0);
    for (char round = 1; round < 4; round++) {
        memset(heap, round, size / round);
        FORKED(child) {
            EQ(heap[0] + heap[size - 1], round + 1);
            memset(heap, 9, size);
        }
        heap[0] = 0;
        EXITS(child, 0);
        EQ(heap[1] + heap[size - 1], round + 1);
    }
}

CASE(hundreds_of_processes_take_turns) {
    int ends[2];
    OK(pipe(ends));
    for (int number = 0; number < 450; number++) {
        FORKED(child) {
            volatile int own = number;
            close(ends[1]);
            EQ(read(ends[0], (char[1]){0}, 1), 0);
            _exit(own % 100);
        }
    }
    close(ends[1]);
    int status = 0;
    int sum = 0;
    while (wait(&status) > 0)
        sum += WEXITSTATUS(status);
    EQ(sum, 4 * 4950 + 1225);
}

static long nanoseconds(struct timespec time) { return time.tv_sec * SECOND + time.tv_nsec; }

CASE(the_vdso_and_the_kernel_tell_the_same_time) {
    CHECK(getauxval(AT_SYSINFO_EHDR) != 0);
    const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME,
                                CLOCK_THREAD_CPUTIME_ID};
    for (int index = 0; index < COUNT(clocks); index++) {
        struct timespec times[3];
        OK(clock_gettime(clocks[index], &times[0]));
        OK(syscall(SYS_clock_gettime, clocks[index], &times[1]));
        OK(clock_gettime(clocks[index], &times[2]));
        CHECK(nanoseconds(times[0]) <= nanoseconds(times[1]));
        CHECK(nanoseconds(times[1]) <= nanoseconds(times[2]));
    }
    struct timeval early;
    struct timeval late;
    OK(syscall(SYS_gettimeofday, &early, NULL));
    OK(gettimeofday(&late, NULL));
    CHECK(!timercmp(&late, &early, <) && late.tv_sec - early.tv_sec < 60);
    CHECK(labs(time(NULL) - late.tv_sec) < 60);
    FAILS(clock_gettime(99, &(struct timespec){0}), EINVAL);
}
