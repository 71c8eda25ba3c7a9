// A forwarder spools records, and sends them in order to a collector. A file holds the spool's two
// ends. After a long outage it takes the backlog into memory, and sends it in bulk.
//
// The bug: the spool is marked empty when the backlog is taken, not when it is acknowledged. So a
// long partition, and then a kill while the backlog drains, loses records.
#include "../common.h"

enum { BULK_THRESHOLD = 60, RECORDS_PER_TURN = 45, TIMEOUT_MS = 50 };

static void collect(int64_t record) {
    static int64_t expected;
    always(record <= expected, "the collector misses no record");
    if (record >= expected)
        expected = record + 1;
}

int main(int argc, char **argv) {
    if (argc == 1)
        udp_serve(collect);
    int collector = udp_connect(argv[1]);
    int file = must(open("/data/spool", O_RDWR | O_CREAT, 0644));
    struct {
        int64_t head, tail;
    } spool = {0};
    must(read(file, &spool, sizeof spool));
    LOG("starting with %ld spooled records", spool.tail - spool.head);

    for (int64_t next = spool.head;; sleep_ms(200)) {
        spool.tail++;
        must(pwrite(file, &spool, sizeof spool, 0));
        int sent = 0;
        while (next < spool.tail && sent < RECORDS_PER_TURN &&
               udp_call(collector, next, TIMEOUT_MS)) {
            next++;
            sent++;
        }
        if (sent == 0) {
            LOG("no answer from the collector, %ld records wait", spool.tail - next);
        } else if (spool.tail - spool.head > BULK_THRESHOLD) {
            LOG("sending a backlog of %ld records in bulk", spool.tail - next);
            spool.head = MENDED ? next : spool.tail;
        } else if (next > spool.head) {
            spool.head = next;
        }
        must(pwrite(file, &spool, sizeof spool, 0));
    }
}
