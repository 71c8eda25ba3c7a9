// Takes two mutexes in two threads, in the way that its argument names, and then idles.
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both;
static const char *way;

static void *work(void *first) {
    pthread_mutex_t *own = first, *other = own == locks ? own + 1 : locks;
    pthread_mutex_lock(own);
    pthread_barrier_wait(&both);
    if (strcmp(way, "twice") == 0) {
        pthread_mutex_lock(own);
    } else if (strcmp(way, "timed") == 0) {
        pthread_mutex_timedlock(other, &(struct timespec){.tv_sec = time(NULL) + 30});
    } else if (strcmp(way, "queue") == 0 && own == locks) {
        pause();
    } else if (strcmp(way, "idle") == 0) {
        pthread_cond_wait(&never, own);
    } else {
        pthread_mutex_lock(other);
    }
    return NULL;
}

int main(int count, char **arguments) {
    way = arguments[count - 1];
    pthread_barrier_init(&both, NULL, 2);
    for (int index = 0; index < 2; index++)
        pthread_create(&(pthread_t){0}, NULL, work, &locks[index]);
    for (;;)
        sleep(1);
}
