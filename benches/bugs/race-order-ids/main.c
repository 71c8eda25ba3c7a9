// Two workers check a batch of orders and number them.
//
// The bug: the counter is read and then written with no lock. A worker that is preempted between
// the two hands out a number that the other has used.
#include "../common.h"

enum { WORKERS = 2 };

static pthread_barrier_t batch;
static volatile long next_id;

static void *work(void *result) {
    for (;;) {
        pthread_barrier_wait(&batch);
        checksum(3000 + random_below(6000));
        *(long *)result = MENDED ? __atomic_fetch_add(&next_id, 1, __ATOMIC_SEQ_CST) : next_id++;
        pthread_barrier_wait(&batch);
    }
    return NULL;
}

int main(void) {
    static long ids[WORKERS];
    pthread_barrier_init(&batch, NULL, WORKERS + 1);
    for (int i = 0; i < WORKERS; i++)
        spawn(work, &ids[i]);
    for (;;) {
        sleep_ms(500);
        pthread_barrier_wait(&batch);
        pthread_barrier_wait(&batch);
        always(ids[0] != ids[1], "no two orders share an id");
        LOG("accepted orders %ld and %ld", ids[0], ids[1]);
    }
}
