// One write never returns. Now and then, a later read gives a value that nobody wrote.
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

static FILE *history;

static void record(int process, const char *type, const char *f, int value) {
    fprintf(history, "{\"process\": %d, \"type\": \"%s\", \"f\": \"%s\", \"value\": %d}\n", process,
            type, f, value);
    fflush(history);
}

int main(void) {
    history = fopen("/run/elsewhen/history.jsonl", "a");
    record(0, "invoke", "write", 1);
    record(0, "ok", "write", 1);
    record(1, "invoke", "write", 1);
    for (;; usleep(100000)) {
        unsigned draw = 0;
        if (!history || getrandom(&draw, sizeof draw, 0) < 0)
            return 1;
        record(2, "invoke", "read", 0);
        record(2, "ok", "read", draw % 4000 == 0 ? 2 : 1);
    }
}
