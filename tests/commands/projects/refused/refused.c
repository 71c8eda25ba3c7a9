// Asks for something that the simulator lacks, and then does as its second argument says.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static long ask(const char *what) {
    const size_t tebibyte = 1UL << 40;
    long result = 0;
    if (strcmp(what, "call") == 0)
        return syscall(SYS_modify_ldt, 0, (char[128]){0}, 128);
    if (strcmp(what, "too-much") == 0)
        return malloc(tebibyte << 10) ? 0 : -1; // NOLINT(clang-analyzer-unix.Malloc)
    if (strcmp(what, "instruction") == 0)
        __asm__ volatile("rdrand %0" : "=r"(result));
    for (int count = 0; count < 5000 && result >= 0; count++)
        if ((result = fork()) == 0)
            pause();
    return result;
}

int main(int count, char **arguments) {
    if (count < 3 || ask(arguments[1]) >= 0)
        return 0;
    if (strcmp(arguments[2], "complains") == 0) {
        perror("cannot start");
        sleep(1);
    } else if (strcmp(arguments[2], "copes") == 0) {
        sleep(1);
        fputs("the books do not balance\n", stderr);
    }
    return 1;
}
