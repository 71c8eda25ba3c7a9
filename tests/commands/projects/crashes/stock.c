// Two threads move stock about. One of them, once, writes past the end of the shelves.
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static volatile struct {
    int shelves[4];
    int limit;
} store = {.limit = 100};

static void restock(int shelf, int amount) { store.shelves[shelf] = amount; }

static void *work(void *unused) {
    for (int round = 0; round < 1000; round++) {
        restock(round == 700 ? 4 : round % 4, -round);
        usleep(100);
    }
    return unused;
}

static void audit(int round) { assert(store.limit == 100 || round < 900); }

int main(void) {
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    for (int round = 0;; round++) {
        store.shelves[0]++;
        audit(round);
        usleep(100);
    }
}
