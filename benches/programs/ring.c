// Sends a message to the next node each millisecond, and reads one from the node before.
// Usage: ring NEXT
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PORT = 7000, MESSAGE_BYTES = 100, PERIOD_US = 1000, BATCH = 1000 };

int main(int count, char **arguments) {
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_port = htons(PORT)};
    if (count != 2 || bind(listener, (struct sockaddr *)&own, sizeof own) != 0)
        return 1;
    listen(listener, 1);
    usleep(100 * PERIOD_US);

    struct addrinfo *next = NULL;
    if (getaddrinfo(arguments[1], "7000", &(struct addrinfo){.ai_family = AF_INET}, &next) != 0)
        return 1;
    int out = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(out, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(out, next->ai_addr, next->ai_addrlen) != 0)
        return 1;
    int in = accept(listener, NULL, NULL);

    char message[MESSAGE_BYTES] = {0};
    for (long passed = 1;; passed++) {
        if (send(out, message, sizeof message, 0) != sizeof message)
            return 1;
        usleep(PERIOD_US);
        if (recv(in, message, sizeof message, MSG_WAITALL) != sizeof message)
            return 1;
        if (passed % BATCH == 0)
            dprintf(1, "passed %d\n", BATCH);
    }
}
