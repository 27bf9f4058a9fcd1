/* The clock and the resident memory under Linux. */
#define _POSIX_C_SOURCE 200112L
#include <time.h>

#include "common.h"

uint32_t lap(void)
{
    static struct timespec last;
    struct timespec now, before = last;
    clock_gettime(CLOCK_MONOTONIC, &now);
    last = now;
    return (uint32_t)((now.tv_sec - before.tv_sec) * 1000000000 + now.tv_nsec - before.tv_nsec);
}

long peak_bytes(void)
{
    char line[256];
    long kilobytes = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        sscanf(line, "VmHWM: %ld", &kilobytes);
    return 1024 * kilobytes;
}
