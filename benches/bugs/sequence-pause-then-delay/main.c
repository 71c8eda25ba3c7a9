// A client reads keys from a server. After a stall that outlasts its session, its cache is cold.
// If the link is quick, it warms the cache for some seconds, through a leaner path.
//
// The bug: that path takes the next reply without looking at whose it is. So a long pause of the
// client, and then a delay that makes one reply miss its timeout, gives a key another's value.
#include "../common.h"

enum { SESSION_MS = 20000, WARM_UP_MS = 6000, TIMEOUT_MS = 50, PROBES = 10, QUICK_MS = 2 };

static int server;
static int64_t request;

// Warming up is not worth it over a slow link.
static bool link_is_quick(void) {
    for (int i = 0; i < PROBES; i++)
        if (!udp_call(server, ++request, QUICK_MS))
            return false;
    return true;
}

static void warm_one_key(void) {
    int64_t value;
    udp_send(server, ++request);
    bool has_reply = udp_receive(server, &value, TIMEOUT_MS);
    while (MENDED && has_reply && value != request)
        has_reply = udp_receive(server, &value, TIMEOUT_MS);
    if (has_reply)
        always(value == request, "a key is cached with its own value");
}

int main(int argc, char **argv) {
    if (argc == 1)
        udp_serve(NULL);
    server = udp_connect(argv[1]);
    int64_t last_turn = now_ms(), warm_until = 0;
    for (;;) {
        sleep_ms(100);
        int64_t now = now_ms();
        if (now - last_turn > SESSION_MS) {
            LOG("session expired after %ld ms, dropping the cache", now - last_turn);
            warm_until = link_is_quick() ? now + WARM_UP_MS : 0;
        }
        last_turn = now;
        if (now < warm_until)
            warm_one_key();
        else if (!udp_call(server, ++request, TIMEOUT_MS))
            LOG("request %ld timed out", request);
    }
}
