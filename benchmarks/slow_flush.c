/* Preloaded, it makes each flush take DELAY microseconds longer, and adds a byte to the file TALLY. */

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int slowly(long call, int file) {
    int tally = open(TALLY, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (tally < 0 || write(tally, ".", 1) != 1) _exit(70);
    close(tally);
    usleep(DELAY);
    return syscall(call, file);
}

int fsync(int file) { return slowly(SYS_fsync, file); }

int fdatasync(int file) { return slowly(SYS_fdatasync, file); }
