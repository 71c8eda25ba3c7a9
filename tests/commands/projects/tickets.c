// Two threads draw a ticket each. Without MENDED, each lets go of the lock halfway.
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int next;

static void *draw(void *ticket) {
    pthread_mutex_lock(&lock);
    *(int *)ticket = next;
#ifndef MENDED
    pthread_mutex_unlock(&lock);
    pthread_mutex_lock(&lock);
#endif
    next = *(int *)ticket + 1;
    pthread_mutex_unlock(&lock);
    return NULL;
}

int main(void) {
    pthread_t threads[2];
    int tickets[2];
    for (int i = 0; i < 2; i++) {
        pthread_create(&threads[i], NULL, draw, &tickets[i]);
    }
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
    }
    printf("1..1\n%sok 1 - tickets differ\n", tickets[0] == tickets[1] ? "not " : "");
    return tickets[0] == tickets[1];
}
