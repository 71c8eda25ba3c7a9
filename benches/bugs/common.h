// What the benchmark's programs share: properties, logs, time, random numbers and UDP.
#pragma once

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

// With -DMENDED=1, each program has its bug fixed.
#ifndef MENDED
#define MENDED 0
#endif

#define LOG(...) (printf(__VA_ARGS__), putchar('\n'), fflush(stdout))

enum { PORT = 7000 };

// For calls that none of the chosen faults can fail.
static inline long must(long result) {
    if (result < 0) {
        perror("unexpected error");
        exit(1);
    }
    return result;
}

static inline void report(const char *kind, const char *message, bool condition) {
    const char *folder = getenv("ANTITHESIS_OUTPUT_DIR");
    char path[256], line[256];
    snprintf(path, sizeof path, "%s/sdk.jsonl", folder ? folder : ".");
    int length = snprintf(line, sizeof line,
                          "{\"antithesis_assert\": {\"message\": \"%s\", \"display_type\": \"%s\", "
                          "\"condition\": %s}}\n",
                          message, kind, condition ? "true" : "false");
    int file = must(open(path, O_WRONLY | O_APPEND | O_CREAT, 0644));
    must(write(file, line, length));
    close(file);
}

// Like the SDKs, sends only the first true and the first false. A program has one such property.
static inline void always(bool condition, const char *message) {
    static atomic_bool sent[2];
    if (!atomic_exchange(&sent[condition], true))
        report("Always", message, condition);
}

// Called only once it is true, and never declared, so a search that does not get there passes.
static inline void sometimes(const char *message) { report("Sometimes", message, true); }

static inline int64_t clock_us(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline int64_t now_ms(void) { return clock_us(CLOCK_MONOTONIC) / 1000; }

static inline void sleep_ms(int ms) { usleep(ms * 1000); }

// Asks the kernel each time, so that a branch of a timeline draws afresh.
static inline uint32_t random_below(uint32_t bound) {
    uint32_t value = 0;
    must(getrandom(&value, sizeof value, 0));
    return value % bound;
}

// Stands for the work that a request takes, at about 7 instructions for a byte.
static inline uint32_t checksum(int bytes) {
    volatile uint32_t sum = 2166136261;
    for (int i = 0; i < bytes; i++)
        sum = (sum ^ i) * 16777619;
    return sum;
}

static inline void spawn(void *(*body)(void *), void *argument) {
    pthread_t thread;
    must(-pthread_create(&thread, NULL, body, argument));
}

static inline int udp_connect(const char *host) {
    struct hostent *entry = gethostbyname(host);
    if (!entry)
        exit(1);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    memcpy(&address.sin_addr, entry->h_addr, sizeof address.sin_addr);
    int link = must(socket(AF_INET, SOCK_DGRAM, 0));
    must(connect(link, (struct sockaddr *)&address, sizeof address));
    return link;
}

// Each datagram is one number. An error counts as a lost datagram.
static inline void udp_send(int link, int64_t value) { send(link, &value, sizeof value, 0); }

static inline bool udp_receive(int link, int64_t *value, int timeout_ms) {
    struct pollfd wanted = {.fd = link, .events = POLLIN};
    return poll(&wanted, 1, timeout_ms) > 0 && recv(link, value, sizeof *value, MSG_DONTWAIT) > 0;
}

// Sends a number and waits for its echo, skipping late answers to earlier ones.
static inline bool udp_call(int link, int64_t value, int timeout_ms) {
    udp_send(link, value);
    for (int64_t reply; udp_receive(link, &reply, timeout_ms);)
        if (reply == value)
            return true;
    return false;
}

// Echoes each number, after showing it to `observe` if there is one.
_Noreturn static inline void udp_serve(void (*observe)(int64_t)) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    int link = must(socket(AF_INET, SOCK_DGRAM, 0));
    must(bind(link, (struct sockaddr *)&address, sizeof address));
    for (;;) {
        int64_t value;
        socklen_t size = sizeof address;
        if (recvfrom(link, &value, sizeof value, 0, (struct sockaddr *)&address, &size) <= 0)
            continue;
        if (observe)
            observe(value);
        sendto(link, &value, sizeof value, 0, (struct sockaddr *)&address, size);
    }
}
