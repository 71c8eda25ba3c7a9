// Two workers share a pool of connections, and a heartbeat watches the server. Each rare turn of
// events puts the pool in a mode with more machinery, and has a Sometimes property.
//
// The bug: the queue of the last mode has no lock. It takes four things in order: both workers dial
// at once, a reply just misses its timeout, both take the last hedging token, and both join the
// queue at once.
#include "../common.h"

enum { WORKERS = 2, TIMEOUT_MS = 40, GRACE_MS = 4 };

static enum { SINGLE, SPARE, HEDGING, QUEUEING } mode;
static pthread_barrier_t batch;
static atomic_int connections, tokens;
static volatile int queued;

static void *work(void *unused) {
    for (;;) {
        pthread_barrier_wait(&batch);
        checksum(150 + random_below(350));
        if (mode == QUEUEING && MENDED)
            __atomic_fetch_add(&queued, 1, __ATOMIC_SEQ_CST);
        else if (mode == QUEUEING)
            queued++;
        else if (mode == HEDGING && tokens > 0)
            tokens--;
        else if (connections == 0)
            connections++;
        pthread_barrier_wait(&batch);
    }
    return NULL;
}

static void run_batch(void) {
    if (mode == SINGLE)
        connections = 0; // A lone connection is closed when idle.
    tokens = 1;
    queued = 0;
    pthread_barrier_wait(&batch);
    pthread_barrier_wait(&batch);
    if (mode == SINGLE && connections > 1) {
        sometimes("both workers dial, which leaves a spare connection");
        mode = SPARE;
    } else if (mode == HEDGING && tokens < 0) {
        sometimes("the hedging budget is overdrawn");
        mode = QUEUEING;
    } else if (mode == QUEUEING) {
        always(queued == WORKERS, "no queued request is lost");
    }
}

// A server that is only just too slow is worth hedging against, given a spare connection.
static void heartbeat(int server, int64_t beat) {
    int64_t reply;
    if (udp_call(server, beat, TIMEOUT_MS) || mode != SPARE)
        return;
    if (udp_receive(server, &reply, GRACE_MS) && reply == beat) {
        sometimes("a reply just misses its timeout");
        mode = HEDGING;
    }
}

int main(int argc, char **argv) {
    if (argc == 1)
        udp_serve(NULL);
    int server = udp_connect(argv[1]);
    pthread_barrier_init(&batch, NULL, WORKERS + 1);
    for (int i = 0; i < WORKERS; i++)
        spawn(work, NULL);
    for (int64_t beat = 0;; beat++) {
        sleep_ms(250);
        run_batch();
        heartbeat(server, beat);
    }
}
