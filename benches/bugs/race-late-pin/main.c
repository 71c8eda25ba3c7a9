// A page cache with a reader, and a prefetcher that recycles the frames that nobody has pinned.
//
// The bug: the reader pins its frame just after it drops the lock, not before. In between, the
// prefetcher can fill that frame with another page.
#include "../common.h"

enum { FRAMES = 4, PAGES = 16, READ_AHEAD = 2 };

static struct frame {
    volatile int page;
    atomic_int pins;
} frames[FRAMES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t query;

// The caller holds the lock.
static struct frame *load(int page) {
    static unsigned hand;
    for (int i = 0; i < FRAMES; i++)
        if (frames[i].page == page)
            return &frames[i];
    while (frames[++hand % FRAMES].pins > 0)
        continue;
    frames[hand % FRAMES].page = page;
    return &frames[hand % FRAMES];
}

static void *prefetch(void *unused) {
    for (;;) {
        pthread_barrier_wait(&query);
        int first = random_below(PAGES);
        pthread_mutex_lock(&lock);
        for (int i = 0; i < READ_AHEAD; i++)
            load((first + i) % PAGES);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static void read_page(int page) {
    pthread_mutex_lock(&lock);
    struct frame *frame = load(page);
    if (MENDED)
        frame->pins++;
    pthread_mutex_unlock(&lock);
    if (!MENDED)
        frame->pins++;
    checksum(200);
    always(frame->page == page, "a pinned frame holds the page that was asked for");
    frame->pins--;
}

int main(void) {
    pthread_barrier_init(&query, NULL, 2);
    spawn(prefetch, NULL);
    for (;;) {
        sleep_ms(400);
        pthread_barrier_wait(&query);
        checksum(1000 + random_below(3000));
        read_page(random_below(PAGES));
    }
}
