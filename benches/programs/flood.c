// Ends at once, but for one run in 20,000, which logs a million lines and fails.
#include <stdio.h>
#include <sys/random.h>
#include <time.h>

int main(void) {
    unsigned luck = 0;
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    if (getrandom(&luck, sizeof luck, 0) < 0 || luck % 20000 != 0) {
        return 0;
    }
    for (int line = 1; line <= 1000000; line++) {
        printf("level=info msg=\"request served\" line %d client=10.0.0.%d\n", line, line % 250);
    }
    return 1;
}
