/* A fuzzer of softgate_open and softgate_restore. SOFTGATE_GATE and SOFTGATE_STATE name a sound file of each kind,
 * and SOFTGATE_ROWS some of the robot's rows, as the player reads them.
 *
 * An input is a list of edits to one of them. Its size and checksum are then mostly made right again, or nothing
 * would get past them. What is accepted is run. Every buffer ends at a page that cannot be touched.
 *
 * With -DSEEDED it needs no libFuzzer: `fuzz SEED RUNS` draws the inputs, and prints how many got each status.
 */
#define _DEFAULT_SOURCE
#include <math.h>
#include <sys/mman.h>

#include "common.h"

enum { CHECKSUM_AT = 12, SIZE_AT = 16, EDIT_BYTES = 12, HEAD_BYTES = 160, ROOM = 1 << 24, GUARD = 1 << 24 };
enum { TICKS = 56, AHEAD = 3, MOST_CHANNELS = 512 };

static unsigned char *sound[2], *ends[3];
static size_t sizes[2], row_bytes;
static double *rows;
static uint32_t crc_table[256];
static long statuses[2][SOFTGATE_VECTORS_DIFFER + 1];

static void set_up(void)
{
    sound[0] = read_whole(getenv("SOFTGATE_GATE"), &sizes[0]);
    sound[1] = read_whole(getenv("SOFTGATE_STATE"), &sizes[1]);
    rows = read_whole(getenv("SOFTGATE_ROWS"), &row_bytes);
    for (int i = 0; i < 3; i++) {
        unsigned char *room = mmap(NULL, ROOM + GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(room != MAP_FAILED && mprotect(room, ROOM, PROT_READ | PROT_WRITE) == 0);
        ends[i] = room + ROOM;
    }
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
        crc_table[byte] = crc;
    }
}

static unsigned char *before(int end, size_t size, size_t alignment)
{
    return ends[end] - (size + alignment - 1) / alignment * alignment;
}

#ifdef __clang__
__attribute__((no_sanitize("coverage", "address", "undefined")))
#endif
static void seal(unsigned char *file, uint32_t size)
{
    uint32_t crc = ~0u;
    memcpy(file + SIZE_AT, &size, 4);
    for (uint32_t at = SIZE_AT; at < size; at++)
        crc = crc_table[(crc ^ file[at]) & 0xFF] ^ crc >> 8;
    crc = ~crc;
    memcpy(file + CHECKSUM_AT, &crc, 4);
}

/* Small arrays, which hold the counts and the indices, each begin at a multiple of the alignment. */
static void edit(unsigned char *file, size_t size, size_t alignment, const uint8_t *how)
{
    static const double doubles[] = {0.0, -1.0, 1.0, 2.0, 0.5, 1e9, -1e9, 1e300, -1e300, 1e-300, NAN, INFINITY};
    static const int64_t wholes[] = {0, 1, 2, 3, 7, 64, 1000, -1, INT32_MAX, (1LL << 48) - 1};
    size_t place = (size_t)how[1] | (size_t)how[2] << 8 | (size_t)how[3] << 16, where = how[0] & 3;
    size_t at = where == 0 ? place % HEAD_BYTES * 4 % HEAD_BYTES : where == 1 ? place : place * alignment;
    at = (at + (where == 3 ? 8u * (how[5] & 7) : 0)) % size;
    unsigned char value[8];
    size_t width = 8;
    switch (how[0] >> 2 & 7) {
    case 0: case 1: memcpy(value, &doubles[how[4] % 12], 8); break;
    case 2: case 3: memcpy(value, &wholes[how[4] % 10], 8); break;
    case 4: memcpy(value, &(float){how[4] & 1 ? 3e38f : -3e38f}, width = 4); break;
    case 5: value[0] = (unsigned char)(file[at] + how[4] % 5 - 2), width = 1; break;
    case 6: value[0] = how[4], width = 1; break;
    default: memcpy(value, how + 4, 8);
    }
    memcpy(file + at, value, width < size - at ? width : size - at);
}

static void run(softgate_gate *gate, size_t first)
{
    static double row[MOST_CHANNELS], plan[AHEAD * MOST_CHANNELS], ahead[2][AHEAD * MOST_CHANNELS];
    int width = 0;
    for (int channels = SOFTGATE_SENSORS; channels <= SOFTGATE_CONTEXT; channels++)
        for (int i = 0; i < softgate_count(gate, channels); i++, width++)
            if (softgate_name(gate, channels, i))
                REQUIRE(strlen(softgate_name(gate, channels, i)) > 0);
    if (width > MOST_CHANNELS)
        return;
    double *commands = row + softgate_count(gate, SOFTGATE_SENSORS);
    for (size_t tick = 0; tick < TICKS; tick++) {
        softgate_decision d;
        for (size_t i = 0; i < (size_t)width; i++)
            row[i] = rows[((first + tick) * (size_t)(1 + width) + 1 + i) % (row_bytes / sizeof(double))];
        softgate_set_context(gate, commands + softgate_count(gate, SOFTGATE_COMMANDS));
        softgate_step(gate, row, commands, 0.0, tick == TICKS - 2, &d);
        REQUIRE(d.mode >= SOFTGATE_TRUST && d.mode <= SOFTGATE_FALLBACK && !d.alarm == !d.suspect);
    }
    softgate_forecast(gate, plan, AHEAD, ahead[0], ahead[1]);
    size_t size = softgate_state_size(gate);
    REQUIRE(size > ROOM || softgate_save(gate, before(1, size, 8), size));
    softgate_acknowledge(gate);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t length)
{
    if (!sound[0])
        set_up();
    if (length < 4)
        return 0;
    int is_state = input[0] & 1, resized = (input[0] & 0x0E) == 0, sealed = (input[0] & 0xF0) != 0, status;
    size_t alignment = is_state ? 8 : SOFTGATE_ALIGNMENT, whole = sizes[is_state], size = whole;
    if (resized)
        size = input[3] & 1 ? input[1] + 1u : whole + alignment * (input[1] % 9) - 4 * alignment + input[2] % 2;
    unsigned char *file = before(is_state, size, alignment);
    memset(file, 0, size);
    memcpy(file, sound[is_state], size < whole ? size : whole);
    for (size_t at = 4; at + EDIT_BYTES <= length; at += EDIT_BYTES)
        edit(file, size, alignment, input + at);
    if (sealed && size >= SIZE_AT + 4)
        seal(file, (uint32_t)size);

    void *bundle = is_state ? sound[0] : file;
    size_t bundle_size = is_state ? sizes[0] : size, memory_size = softgate_memory(bundle, bundle_size);
    if (memory_size > ROOM)
        return 0;
    softgate_gate *gate = softgate_open(bundle, bundle_size, before(2, memory_size, 1), memory_size);
    REQUIRE(!gate == !memory_size);
    if (is_state)
        status = softgate_restore(gate, file, size, NULL);
    else
        status = gate ? SOFTGATE_OK : softgate_check(bundle, bundle_size);
    statuses[is_state][status]++;
    if (gate && status == SOFTGATE_OK)
        run(gate, input[2]);
    return 0;
}

#ifdef SEEDED
int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    uint64_t seed = strtoull(argv[1], NULL, 10);
    for (long runs = atol(argv[2]); runs > 0; runs--) {
        uint8_t input[4 + 4 * EDIT_BYTES];
        for (size_t at = 0; at < sizeof input; at++)
            input[at] = (uint8_t)draw(&seed);
        LLVMFuzzerTestOneInput(input, 4 + (1 + draw(&seed) % 4) * EDIT_BYTES);
    }
    for (int is_state = 0; is_state < 2; is_state++)
        for (int status = 0; status <= SOFTGATE_VECTORS_DIFFER; status++)
            printf("%ld%c", statuses[is_state][status], status < SOFTGATE_VECTORS_DIFFER ? ' ' : '\n');
    return 0;
}
#endif
