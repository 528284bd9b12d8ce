/* Preloaded into a program, this adds TMT_SYNC_MICROS to each of its syncs, and a byte to the file
   TMT_SYNC_TALLY. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int slowly(long call, int fd) {
    const char *micros = getenv("TMT_SYNC_MICROS"), *tally = getenv("TMT_SYNC_TALLY");
    if (micros) usleep(atoi(micros));
    if (tally) {
        int file = open(tally, O_WRONLY | O_APPEND | O_CLOEXEC);
        if (write(file, ".", 1) != 1) abort();
        close(file);
    }
    return syscall(call, fd);
}

int fsync(int fd) { return slowly(SYS_fsync, fd); }
int fdatasync(int fd) { return slowly(SYS_fdatasync, fd); }
