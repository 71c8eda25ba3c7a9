// Takes as much as it can of what its argument names, and says what stopped it.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE = 4096, CHUNK = 1 << 20, STACK = 1 << 16 };

static char chunk[CHUNK];

static void *rest(void *unused) {
    pause();
    return unused;
}

static int processes(void) {
    pid_t child = fork();
    if (child == 0)
        pause();
    return child;
}

static int threads(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK);
    errno = pthread_create(&thread, &attributes, rest, NULL);
    return -errno;
}

static int descriptors(void) { return dup(1); }

static int disk(void) {
    static int file;
    if (file == 0)
        file = open("/flood", O_WRONLY | O_CREAT, 0600);
    return (int)write(file, chunk, CHUNK);
}

static int files(void) {
    static unsigned number;
    char name[] = "/dev/shm/00000000";
    for (unsigned digit = 0; digit < 8; digit++)
        name[9 + digit] += (number >> (3 * digit)) & 7;
    number++;
    return mknod(name, S_IFREG | 0600, 0);
}

static int memory(void) {
    char *pages = mmap(NULL, CHUNK, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return -1;
    for (int at = 0; at < CHUNK; at += PAGE)
        pages[at] = 1;
    return 0;
}

int main(int count, char **arguments) {
    const struct {
        const char *name;
        int (*take)(void);
    } all[] = {{"processes", processes}, {"threads", threads}, {"descriptors", descriptors},
               {"disk", disk},           {"files", files},     {"memory", memory}};
    for (size_t index = 0; count == 2 && index < sizeof all / sizeof *all; index++) {
        if (strcmp(arguments[1], all[index].name) != 0)
            continue;
        int taken = 0;
        while (all[index].take() >= 0)
            taken++;
        printf("%d, then %s\n", taken, strerrorname_np(errno));
        return 0;
    }
    for (;;) {
    }
}
