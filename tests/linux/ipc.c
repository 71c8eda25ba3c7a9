// System V shared memory, semaphores and messages.
#include "harness.h"
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

static char *attach(int id, int flags) {
    char *memory = shmat(id, NULL, flags);
    CHECK(memory != (char *)-1);
    return memory;
}

static struct shmid_ds segment(int id) {
    struct shmid_ds status;
    OK(shmctl(id, IPC_STAT, &status));
    return status;
}

CASE(a_segment_is_shared_and_counts_its_users) {
    int id = OK(shmget(IPC_PRIVATE, 100, 0600));
    char *memory = attach(id, 0);
    FORKED(child) {
        EQ(segment(id).shm_nattch, 2);
        *attach(id, 0) = 'x';
    }
    EXITS(child, 0);
    EQ(*memory, 'x');
    EQ(segment(id).shm_nattch, 1);
    EQ(segment(id).shm_segsz, 100);
    OK(shmctl(id, IPC_RMID, NULL));
    EQ(*memory, 'x');
    OK(shmdt(memory));
    FAILS(shmdt(memory), EINVAL);
    FAILS(shmctl(id, IPC_STAT, &(struct shmid_ds){0}), EINVAL);
}

CASE(a_key_finds_a_segment) {
    key_t key = OK(ftok(".", 1));
    FAILS(shmget(key, PAGE, 0600), ENOENT);
    int id = OK(shmget(key, PAGE, IPC_CREAT | 0600));
    EQ(shmget(key, 0, 0), id);
    FAILS(shmget(key, PAGE, IPC_CREAT | IPC_EXCL | 0600), EEXIST);
    FAILS(shmget(key, 2 * PAGE, 0600), EINVAL);
    FORKED(child) {
        *attach(id, SHM_RDONLY) = 1;
    }
    DIES(child, SIGSEGV);
    OK(shmctl(id, IPC_RMID, NULL));
}

static int change(int id, int amount, int flags) {
    return semop(id, &(struct sembuf){0, (short)amount, (short)flags}, 1);
}

CASE(semaphores_block_and_change_all_or_none) {
    int id = OK(semget(IPC_PRIVATE, 2, 0600));
    FAILS(change(id, -1, IPC_NOWAIT), EAGAIN);
    FAILS(semop(id, (struct sembuf[]){{0, 1, 0}, {1, -1, IPC_NOWAIT}}, 2), EAGAIN);
    EQ(semctl(id, 0, GETVAL), 0);
    FAILS(semtimedop(id, &(struct sembuf){0, -1, 0}, 1, &(struct timespec){0, MS}), EAGAIN);
    FORKED(child) {
        OK(change(id, -2, 0));
    }
    while (OK(semctl(id, 0, GETNCNT)) == 0) {
        nap();
    }
    OK(change(id, 3, 0));
    EXITS(child, 0);
    EQ(semctl(id, 0, GETVAL), 1);
    EQ(semctl(id, 0, GETPID), child);
    OK(semctl(id, 0, IPC_RMID));
}

CASE(an_exit_undoes_and_a_removal_wakes) {
    int id = OK(semget(IPC_PRIVATE, 1, 0600));
    FORKED(undoer) {
        OK(change(id, 5, SEM_UNDO));
    }
    EXITS(undoer, 0);
    EQ(semctl(id, 0, GETVAL), 0);
    FORKED(waiter) {
        FAILS(change(id, -1, 0), EIDRM);
    }
    while (OK(semctl(id, 0, GETNCNT)) == 0) {
        nap();
    }
    OK(semctl(id, 0, IPC_RMID));
    EXITS(waiter, 0);
}

CASE(messages_are_chosen_by_type) {
    struct message {
        long type;
        char text[8];
    } got;
    int id = OK(msgget(IPC_PRIVATE, 0600));
    FORKED(child) {
        nap();
        OK(msgsnd(id, &(struct message){3, "three"}, 6, 0));
        OK(msgsnd(id, &(struct message){2, "two"}, 4, 0));
        OK(msgsnd(id, &(struct message){1, "one"}, 4, 0));
    }
    EQ(msgrcv(id, &got, sizeof got.text, 1, 0), 4);
    SAME(got.text, "one");
    EQ(msgrcv(id, &got, sizeof got.text, -3, 0), 4);
    SAME(got.text, "two");
    FAILS(msgrcv(id, &got, 2, 0, 0), E2BIG);
    EQ(msgrcv(id, &got, 2, 0, MSG_NOERROR), 2);
    FAILS(msgrcv(id, &got, 2, 0, IPC_NOWAIT), ENOMSG);
    EXITS(child, 0);
    OK(msgctl(id, IPC_RMID, NULL));
}
