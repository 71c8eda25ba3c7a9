// As a neighbour, maps most of its window. Otherwise, loads from every 64 GiB beyond its own.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static sigjmp_buf next;

static void skip(int signal) { siglongjmp(next, signal); }

static char load(long address) {
    return *(volatile char *)address; // NOLINT(performance-no-int-to-ptr)
}

int main(int count, char **arguments) {
    const long stride = 64L << 30;
    if (count > 1 && arguments[1][0] == 'n') {
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        return mmap(NULL, 100L << 30, PROT_READ, flags, -1, 0) == MAP_FAILED || pause();
    }
    sleep(1);
    signal(SIGSEGV, skip);
    for (volatile long address = -(1L << 47); address < 1L << 47; address += stride) {
        if (sigsetjmp(next, 1) == 0) {
            load(address);
            fputs("a neighbour's memory was readable\n", stderr);
            return 7;
        }
    }
    signal(SIGSEGV, SIG_DFL);
    return load(stride * 9);
}
