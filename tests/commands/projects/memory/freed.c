// Uses a block that another thread may have freed in the meantime.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int *volatile cache;

static void *evict(void *unused) {
    int *old = cache;
    cache = calloc(1, sizeof *cache);
    free(old);
    return unused;
}

static int look_up(void) {
    const int *entry = cache;
    for (volatile int step = 0; step < 2000; step++) {
    }
    return *entry;
}

int main(void) {
    cache = calloc(1, sizeof *cache);
    for (int round = 0; round < 20; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, evict, NULL);
        look_up();
        pthread_join(thread, NULL);
    }
    pause();
}
