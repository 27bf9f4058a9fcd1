/* What the test programs share. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "softgate.h"

#define REQUIRE(condition) ((condition) ? (void)0 : (fprintf(stderr, "Not true: %s\n", #condition), abort()))

/* From host.c or cortex_m7.c: the time since the last call, in nanoseconds or in instructions. */
uint32_t lap(void);
/* Likewise: the most resident memory so far, or the deepest stack. */
long peak_bytes(void);

static inline void *aligned(size_t size)
{
    char *room = malloc(size + SOFTGATE_ALIGNMENT);
    REQUIRE(room);
    return room + -(uintptr_t)room % SOFTGATE_ALIGNMENT;
}

static inline void *read_whole(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
    void *content = aligned(*size = (size_t)ftell(file));
    rewind(file);
    REQUIRE(fread(content, 1, *size, file) == *size);
    fclose(file);
    return content;
}

/* SplitMix64, so that a seed gives the same run everywhere. */
static inline uint64_t draw(uint64_t *seed)
{
    uint64_t z = *seed += 0x9E3779B97F4A7C15u;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u;
    z = (z ^ z >> 27) * 0x94D049BB133111EBu;
    return z ^ z >> 31;
}
