// Opening, reading and writing regular files.
#include "harness.h"
#include <linux/fs.h>
#include <sys/sendfile.h>

CASE(open_in_three_forms) {
    put(OK(syscall(SYS_creat, "a", 0666)), "created");
    EQ(status_of("a").st_mode, S_IFREG | 0644);
    SAME(get(OK(syscall(SYS_open, "a", O_RDONLY | O_NOCTTY | O_NONBLOCK))), "created");
    int folder = OK(open(".", O_RDONLY | O_DIRECTORY));
    OK(chdir("/"));
    SAME(get(OK(openat(folder, "a", O_RDONLY))), "created");
    OK(openat(UNOPENED, "/dev/null", O_RDONLY));
    FAILS(openat(UNOPENED, "a", O_RDONLY), EBADF);
    FAILS(openat(OK(openat(folder, "a", O_RDONLY)), "b", O_RDONLY), ENOTDIR);
}

CASE(open_errors) {
    file_with("a", "text");
    OK(symlink("a", "link"));
    FAILS(open("", O_RDONLY), ENOENT);
    FAILS(open("missing", O_RDONLY), ENOENT);
    FAILS(open("missing/a", O_WRONLY | O_CREAT, 0644), ENOENT);
    FAILS(open("a", O_WRONLY | O_CREAT | O_EXCL, 0644), EEXIST);
    FAILS(open("a/b", O_RDONLY), ENOTDIR);
    FAILS(open("a/", O_RDONLY), ENOTDIR);
    FAILS(open("a", O_RDONLY | O_DIRECTORY), ENOTDIR);
    FAILS(open(".", O_WRONLY), EISDIR);
    FAILS(open("new/", O_WRONLY | O_CREAT, 0644), EISDIR);
    FAILS(open("link", O_RDONLY | O_NOFOLLOW), ELOOP);
}

CASE(create_through_a_dangling_link) {
    OK(symlink("target", "link"));
    FAILS(open("link", O_WRONLY | O_CREAT | O_EXCL, 0644), EEXIST);
    put(OK(open("link", O_WRONLY | O_CREAT, 0644)), "text");
    SAME(contents("target"), "text");
}

CASE(access_mode_is_enforced) {
    char byte;
    file_with("a", "text");
    FAILS(write(OK(open("a", O_RDONLY)), "x", 1), EBADF);
    FAILS(read(OK(open("a", O_WRONLY)), &byte, 1), EBADF);
    FAILS(read(OK(open(".", O_RDONLY)), &byte, 1), EISDIR);
    FAILS(read(UNOPENED, &byte, 1), EBADF);
}

CASE(path_descriptors) {
    char byte;
    struct stat status;
    file_with("a", "text");
    OK(symlink("a", "link"));
    int fd = OK(open("a", O_PATH));
    FAILS(read(fd, &byte, 1), EBADF);
    OK(fstat(fd, &status));
    EQ(status.st_size, 4);
    OK(fstat(OK(open("link", O_PATH | O_NOFOLLOW)), &status));
    CHECK(S_ISLNK(status.st_mode));
    SAME(get(OK(openat(OK(open(".", O_PATH | O_DIRECTORY)), "a", O_RDONLY))), "text");
}

CASE(append_and_truncate_on_open) {
    file_with("a", "one");
    int first = OK(open("a", O_WRONLY | O_APPEND));
    int second = OK(open("a", O_WRONLY | O_APPEND));
    put(first, " two");
    put(second, " three");
    OK(lseek(first, 0, SEEK_SET));
    put(first, "!");
    EQ(lseek(first, 0, SEEK_CUR), 14);
    SAME(contents("a"), "one two three!");
    OK(open("a", O_WRONLY | O_TRUNC));
    put(second, "new");
    SAME(contents("a"), "new");
}

CASE(seek) {
    int fd = file_with("a", "0123456789");
    EQ(lseek(fd, 4, SEEK_SET), 4);
    EQ(lseek(fd, 2, SEEK_CUR), 6);
    EQ(lseek(fd, -3, SEEK_END), 7);
    SAME(get(fd), "789");
    SAME(get(fd), "");
    EQ(lseek(fd, 100, SEEK_SET), 100);
    EQ(status_of("a").st_size, 10);
    FAILS(lseek(fd, -1, SEEK_SET), EINVAL);
    FAILS(lseek(fd, 0, 42), EINVAL);
    EQ(lseek(fd, 0, SEEK_DATA), 0);
    EQ(lseek(fd, 0, SEEK_HOLE), 10);
    FAILS(lseek(fd, 10, SEEK_DATA), ENXIO);
}

CASE(holes_read_as_zeros) {
    char bytes[4];
    long far = 5L << 30;
    int fd = file_with("a", "x");
    EQ(pwrite(fd, "y", 1, far), 1);
    EQ(status_of("a").st_size, far + 1);
    EQ(pread(fd, bytes, 4, far - 2), 3);
    EQ(memcmp(bytes, "\0\0y", 3), 0);
}

CASE(positioned_calls_keep_the_offset) {
    char text[4] = {0};
    int fd = file_with("a", "abcdef");
    EQ(pwrite(fd, "XY", 2, 2), 2);
    EQ(pread(fd, text, 3, 1), 3);
    SAME(text, "bXY");
    EQ(pread(fd, text, 3, 6), 0);
    EQ(lseek(fd, 0, SEEK_CUR), 0);
    FAILS(pread(fd, text, 1, -1), EINVAL);
}

CASE(vectored_calls) {
    char head[3] = {0};
    char tail[8] = {0};
    struct iovec out[] = {{"ab", 2}, {NULL, 0}, {"cde", 3}};
    struct iovec in[] = {{head, 2}, {tail, 7}};
    int fd = file_with("a", "");
    EQ(writev(fd, out, 3), 5);
    EQ(pwritev(fd, out, 1, 5), 2);
    EQ(preadv(fd, in, 2, 1), 6);
    SAME(head, "bc");
    SAME(tail, "deab");
    EQ(readv(fd, in, 2), 2);
    SAME(head, "ab");
    EQ(writev(fd, out, 0), 0);
    FAILS(syscall(SYS_writev, fd, out, IOV_MAX + 1), EINVAL);
}

CASE(large_transfers_are_whole) {
    long size = (3L << 20) + 17;
    char *written = map_anonymous(size, MAP_PRIVATE);
    char *copy = map_anonymous(size, MAP_PRIVATE);
    for (long i = 0; i < size; i++) {
        written[i] = (char)(i % 251);
    }
    int fd = file_with("a", "");
    EQ(pwrite(fd, written, size, 3), size);
    EQ(pread(fd, copy, size, 3), size);
    EQ(memcmp(written, copy, size), 0);
}

CASE(truncation_forgets_data) {
    char bytes[6];
    int fd = file_with("a", "abcdef");
    OK(truncate("a", 2));
    OK(ftruncate(fd, 5));
    EQ(read(fd, bytes, 6), 5);
    EQ(memcmp(bytes, "ab\0\0\0", 5), 0);
    FAILS(ftruncate(fd, -1), EINVAL);
    FAILS(ftruncate(OK(open("a", O_RDONLY)), 0), EINVAL);
    FAILS(truncate(".", 0), EISDIR);
    FAILS(truncate("missing", 0), ENOENT);
}

CASE(preallocation) {
    int fd = file_with("a", "kept");
    EQ(posix_fallocate(fd, 0, 1 << 20), 0);
    EQ(posix_fallocate(fd, 0, 2), 0);
    EQ(status_of("a").st_size, 1 << 20);
    SAME(get(fd), "kept");
    FAILS(fallocate(fd, 0, 0, 0), EINVAL);
    FAILS(fallocate(OK(open("a", O_RDONLY)), 0, 0, 1), EBADF);
}

CASE(syncing_and_advice) {
    int fd = file_with("a", "text");
    OK(fsync(fd));
    OK(fdatasync(fd));
    OK(fsync(OK(open(".", O_RDONLY))));
    put(OK(open("a", O_WRONLY | O_SYNC)), "T");
    SAME(get(fd), "Text");
    FAILS(fsync(new_pipe(0).writer), EINVAL);
    FAILS(fsync(UNOPENED), EBADF);
    EQ(posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL), 0);
    EQ(posix_fadvise(new_pipe(0).reader, 0, 0, POSIX_FADV_SEQUENTIAL), ESPIPE);
}

CASE(copies_between_files) {
    int from = file_with("from", "0123456789");
    int to = file_with("to", "");
    off_t offset = 7;
    EQ(copy_file_range(from, NULL, to, NULL, 3, 0), 3);
    EQ(copy_file_range(from, &offset, to, NULL, 100, 0), 3);
    EQ(offset, 10);
    EQ(copy_file_range(from, &offset, to, NULL, 100, 0), 0);
    EQ(lseek(from, 0, SEEK_CUR), 3);
    SAME(contents("to"), "012789");
    FAILS(copy_file_range(from, NULL, new_pipe(0).writer, NULL, 1, 0), EINVAL);
    FAILS(copy_file_range(from, NULL, OK(open("to", O_WRONLY | O_APPEND)), NULL, 1, 0), EBADF);
}

// cp tries this first. Most file systems refuse it.
CASE(cloning_copies_or_is_refused) {
    if (ioctl(file_with("to", ""), FICLONE, file_with("from", "text")) == 0) {
        SAME(contents("to"), "text");
    } else {
        CHECK(errno == EOPNOTSUPP || errno == ENOTTY || errno == EINVAL);
    }
}

CASE(sendfile_to_files_and_pipes) {
    int from = file_with("from", "0123456789");
    struct pipe_ends pipe = new_pipe(0);
    off_t offset = 8;
    EQ(sendfile(file_with("to", ""), from, NULL, 4), 4);
    SAME(contents("to"), "0123");
    EQ(sendfile(pipe.writer, from, &offset, 100), 2);
    SAME(get(pipe.reader), "89");
    EQ(offset, 10);
    EQ(lseek(from, 0, SEEK_CUR), 4);
}

CASE(an_unlinked_file_lives_while_open) {
    struct stat status;
    int fd = file_with("a", "old");
    OK(unlink("a"));
    file_with("a", "new");
    SAME(get(fd), "old");
    put(fd, "er");
    OK(fstat(fd, &status));
    EQ(status.st_nlink, 0);
    EQ(status.st_size, 5);
    SAME(contents("a"), "new");
}
