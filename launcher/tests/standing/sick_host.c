/* Loaded with LD_PRELOAD, it gives a process the faults of a sick machine.
 *
 * SYNC_MS:     each fsync takes this much longer.
 * DISK_FULL:   while this file exists, fsync fails as on a full disk.
 * PAUSED_FILE: this file holds, in 8 bytes, the nanoseconds for which the machine has been paused.
 *              They are taken off its clock. Kernel timers would not stand still, so they are off.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ((typeof(&name))dlsym(RTLD_NEXT, #name))

static const volatile int64_t *paused_ns;

__attribute__((constructor)) static void map_paused_file(void) {
    const char *path = getenv("PAUSED_FILE");
    if (path) {
        int file = open(path, O_RDONLY);
        paused_ns = mmap(NULL, sizeof *paused_ns, PROT_READ, MAP_SHARED, file, 0);
        close(file);
    }
}

int fsync(int file) {
    const char *sync_ms = getenv("SYNC_MS"), *disk_full = getenv("DISK_FULL");
    if (sync_ms) usleep(1000 * atoi(sync_ms));
    if (disk_full && access(disk_full, F_OK) == 0 && lseek(file, 0, SEEK_CUR) > 0) {
        errno = ENOSPC;
        return -1;
    }
    return REAL(fsync)(file);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = REAL(clock_gettime)(clock, now);
    if (paused_ns && clock == CLOCK_BOOTTIME) {
        int64_t ns = now->tv_sec * 1000000000LL + now->tv_nsec - *paused_ns;
        *now = (struct timespec){ns / 1000000000, ns % 1000000000};
    }
    return result;
}

int timer_settime(timer_t timer, int flags, const struct itimerspec *when, struct itimerspec *old) {
    return paused_ns ? 0 : REAL(timer_settime)(timer, flags, when, old);
}
