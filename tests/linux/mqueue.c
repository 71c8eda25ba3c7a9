// POSIX message queues.
#include "harness.h"
#include <mqueue.h>

enum { MESSAGE_BYTES = 16 };

// It has room for two messages, and no name by the time that it is returned.
static mqd_t new_queue(int flags) {
    char name[64];
    struct mq_attr sizes = {.mq_maxmsg = 2, .mq_msgsize = MESSAGE_BYTES};
    snprintf(name, sizeof name, "/conformance-%d", getpid());
    mqd_t queue = OK(mq_open(name, O_RDWR | O_CREAT | O_EXCL | flags, 0600, &sizes));
    FAILS(mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, &sizes), EEXIST);
    FAILS(mq_send(OK(mq_open(name, O_RDONLY)), "", 0, 0), EBADF);
    OK(mq_unlink(name));
    FAILS(mq_open(name, O_RDWR), ENOENT);
    return queue;
}

static char *receive(mqd_t queue) {
    static char text[MESSAGE_BYTES + 1];
    text[OK(mq_receive(queue, text, MESSAGE_BYTES, NULL))] = 0;
    return text;
}

CASE(the_highest_priority_comes_first) {
    char text[2 * MESSAGE_BYTES] = "";
    unsigned priority = 0;
    struct mq_attr state;
    mqd_t queue = new_queue(O_NONBLOCK);
    FAILS(mq_receive(queue, text, sizeof text, NULL), EAGAIN);
    FAILS(mq_send(queue, text, sizeof text, 0), EMSGSIZE);
    OK(mq_send(queue, "low", 3, 1));
    OK(mq_send(queue, "high", 4, 9));
    FAILS(mq_send(queue, "more", 4, 0), EAGAIN);
    EQ(poll_one(queue, POLLIN | POLLOUT, 0), POLLIN);
    OK(mq_setattr(queue, &(struct mq_attr){0}, &state));
    CHECK(state.mq_flags == O_NONBLOCK && state.mq_maxmsg == 2 && state.mq_curmsgs == 2);
    FAILS(mq_receive(queue, text, MESSAGE_BYTES - 1, NULL), EMSGSIZE);
    EQ(mq_receive(queue, text, sizeof text, &priority), 4);
    EQ(priority, 9);
    SAME(receive(queue), "low");
    struct timespec deadline = from_ns(now_ns(CLOCK_REALTIME) + 5 * MS);
    FAILS(mq_timedreceive(queue, text, sizeof text, NULL, &deadline), ETIMEDOUT);
}

CASE(senders_and_receivers_wait_for_each_other) {
    const char *const texts[] = {"a", "b", "c", "d", "e"};
    mqd_t queue = new_queue(0);
    FORKED(child) {
        for (int i = 0; i < COUNT(texts); i++) {
            OK(mq_send(queue, texts[i], 1, 0));
        }
    }
    for (int i = 0; i < COUNT(texts); i++) {
        SAME(receive(queue), texts[i]);
    }
    EXITS(child, 0);
}

CASE(a_subscriber_hears_once_of_a_first_message) {
    struct sigevent event = {.sigev_signo = SIGUSR1, .sigev_value.sival_int = 7};
    mqd_t queue = new_queue(0);
    handle(SIGUSR1, note_signal, 0);
    OK(mq_notify(queue, &event));
    FAILS(mq_notify(queue, &event), EBUSY);
    for (int round = 0; round < 2; round++) {
        OK(mq_send(queue, "x", 1, 0));
        SAME(receive(queue), "x");
        EQ(signals_seen, 1);
    }
    CHECK(last_signal.si_code == SI_MESGQ && last_signal.si_value.sival_int == 7);
}
