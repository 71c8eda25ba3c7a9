// Linux's own asynchronous I/O.
#include "harness.h"
#include <linux/aio_abi.h>
#include <sys/eventfd.h>

enum { RING_MAGIC = 0xa10a10a1, BATCH = 16 };

struct ring {
    unsigned id, slots;
    atomic_uint head, tail;
    unsigned magic, compatible, incompatible, header_bytes;
    struct io_event events[];
};

static struct ring *ring;

static void set_up(void) { OK(syscall(SYS_io_setup, BATCH, &ring)); }

static struct iocb request(int operation, int fd, const void *buffer, long size, long offset) {
    return (struct iocb){.aio_lio_opcode = operation,
                         .aio_fildes = fd,
                         .aio_buf = (uintptr_t)buffer,
                         .aio_nbytes = size,
                         .aio_offset = offset};
}

static long submit(struct iocb *block) { return syscall(SYS_io_submit, ring, 1L, &block); }

static long take(long least, long most, struct io_event *events, long timeout_ns) {
    struct timespec timeout = from_ns(timeout_ns);
    return syscall(SYS_io_getevents, ring, least, most, events, timeout_ns < 0 ? NULL : &timeout);
}

static long result_of(struct iocb block) {
    struct io_event event;
    block.aio_data = 77;
    EQ(submit(&block), 1);
    EQ(take(1, 1, &event, -1), 1);
    CHECK(event.data == 77 && event.obj == (uintptr_t)&block && event.res2 == 0);
    return event.res;
}

static int direct_file(void) {
    int fd = OK(open("direct", O_RDWR | O_CREAT | O_DIRECT, 0600));
    OK(fallocate(fd, 0, 0, BATCH * PAGE));
    return fd;
}

CASE(a_buffered_transfer_is_over_when_it_is_submitted) {
    char text[8] = "";
    struct io_event event;
    int fd = file_with("a", "0123456789");
    struct iovec parts[] = {{"ab", 2}, {"cd", 2}};
    struct iocb block = request(IOCB_CMD_PWRITEV, fd, parts, 2, 3);
    set_up();
    EQ(submit(&block), 1);
    SAME(contents("a"), "012abcd789");
    EQ(take(0, 1, &event, 0), 1);
    EQ(event.res, 4);
    EQ(result_of(request(IOCB_CMD_PREAD, fd, text, 7, 6)), 4);
    SAME(text, "d789");
    EQ(lseek(fd, 0, SEEK_CUR), 0);
}

CASE(direct_transfers_complete_while_the_caller_does_other_things) {
    int fd = direct_file();
    int counter = OK(eventfd(0, 0));
    char *pages = map_anonymous(BATCH * PAGE, MAP_PRIVATE);
    struct iocb blocks[BATCH];
    struct iocb *list[BATCH];
    struct io_event events[BATCH];
    set_up();
    for (int i = 0; i < BATCH; i++) {
        memset(pages + i * PAGE, 'a' + i, PAGE);
        blocks[i] = request(IOCB_CMD_PWRITE, fd, pages + i * PAGE, PAGE, i * PAGE);
        blocks[i].aio_flags = IOCB_FLAG_RESFD;
        blocks[i].aio_resfd = counter;
        blocks[i].aio_rw_flags = i % 4 ? 0 : RWF_DSYNC;
        list[i] = &blocks[i];
    }
    EQ(syscall(SYS_io_submit, ring, (long)BATCH, list), BATCH);
    for (eventfd_t count, total = 0; total < BATCH; total += count) {
        OK(eventfd_read(counter, &count));
    }
    EQ(take(0, BATCH, events, 0), BATCH);
    for (int i = 0; i < BATCH; i++) {
        EQ(events[i].res, PAGE);
    }
    EQ(result_of(request(IOCB_CMD_FDSYNC, fd, NULL, 0, 0)), 0);
    EQ(result_of(request(IOCB_CMD_PREAD, fd, pages, 2 * PAGE, (BATCH - 1) * PAGE)), PAGE);
    EQ(pages[0], 'a' + BATCH - 1);
    EQ(result_of(request(IOCB_CMD_PWRITE, fd, pages, PAGE, 1)), -EINVAL);
}

CASE(a_library_takes_events_from_the_ring_itself) {
    struct iocb block =
        request(IOCB_CMD_PWRITE, direct_file(), map_anonymous(PAGE, MAP_PRIVATE), PAGE, 0);
    struct io_event event;
    set_up();
    CHECK(ring->magic == RING_MAGIC && ring->incompatible == 0 && ring->slots > BATCH);
    for (unsigned round = 0; round < ring->slots + 2 && round < 200; round++) {
        block.aio_data = round;
        EQ(submit(&block), 1);
        while (ring->head == ring->tail) {
        }
        EQ(ring->events[ring->head].data, round);
        ring->head = (ring->head + 1) % ring->slots;
    }
    EQ(take(0, 1, &event, 0), 0);
}

CASE(a_full_ring_takes_no_more) {
    char byte;
    struct iocb block = request(IOCB_CMD_PREAD, file_with("a", "x"), &byte, 1, 0);
    unsigned count = 0;
    set_up();
    while (submit(&block) == 1) {
        count++;
    }
    EQ(errno, EAGAIN);
    CHECK(count >= BATCH && count < ring->slots);
}

CASE(a_batch_ends_at_its_first_bad_request) {
    char byte;
    struct io_event events[2];
    int fd = file_with("a", "x");
    struct iocb good = request(IOCB_CMD_PREAD, fd, &byte, 1, 0);
    struct iocb bad[] = {request(IOCB_CMD_PREAD, UNOPENED, &byte, 1, 0),
                         request(IOCB_CMD_PWRITE, OK(open("a", O_RDONLY)), &byte, 1, 0),
                         request(IOCB_CMD_PREAD, fd, &byte, 1, -1), request(99, fd, &byte, 1, 0),
                         request(IOCB_CMD_FSYNC, new_pipe(0).reader, NULL, 0, 0)};
    FAILS(submit(&good), EINVAL);
    set_up();
    FAILS(syscall(SYS_io_setup, 1, &ring), EINVAL);
    for (int i = 0; i < COUNT(bad); i++) {
        FAILS(submit(&bad[i]), i < 2 ? EBADF : EINVAL);
    }
    EQ(syscall(SYS_io_submit, ring, 3L, (struct iocb *[]){&good, &bad[0], &good}), 1);
    EQ(take(2, 2, events, 5 * MS), 1);
    FAILS(take(2, 1, events, 0), EINVAL);
    tick(note_signal, SA_RESTART);
    FAILS(take(1, 1, events, -1), EINTR);
}

CASE(a_poll_completes_or_is_cancelled) {
    struct pipe_ends pipe = new_pipe(0);
    struct iocb block = request(IOCB_CMD_POLL, pipe.reader, (void *)POLLIN, 0, 0);
    struct io_event event;
    set_up();
    EQ(submit(&block), 1);
    EQ(take(1, 1, &event, 5 * MS), 0);
    FAILS(syscall(SYS_io_cancel, ring, &block, &event), EINPROGRESS);
    EQ(take(1, 1, &event, -1), 1);
    EQ(event.res, 0);
    FAILS(syscall(SYS_io_cancel, ring, &block, &event), EINVAL);
    EQ(submit(&block), 1);
    put(pipe.writer, "x");
    EQ(syscall(SYS_io_pgetevents, ring, 1L, 1L, &event, NULL, NULL), 1);
    CHECK(event.res & POLLIN);
    get(pipe.reader);
    EQ(submit(&block), 1);
    OK(syscall(SYS_io_destroy, ring));
    FAILS(syscall(SYS_io_destroy, ring), EINVAL);
}

CASE(writes_under_way_outlast_their_context_and_their_process) {
    char *page = memset(map_anonymous(PAGE, MAP_PRIVATE), 'a', PAGE);
    struct iocb block = request(IOCB_CMD_PWRITE, direct_file(), page, PAGE, 0);
    set_up();
    FORKED(child) {
        FAILS(submit(&block), EINVAL);
        ring = NULL;
        set_up();
        EQ(submit(&block), 1);
    }
    EXITS(child, 0);
    EQ(strlen(contents("direct")), PAGE);
    block.aio_offset = PAGE;
    EQ(submit(&block), 1);
    OK(syscall(SYS_io_destroy, ring));
    EQ(strlen(contents("direct")), 2 * PAGE);
}
