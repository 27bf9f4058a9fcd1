/* player GATE ROWS OUT [STATE]: decides each row, from a saved state if one is named. players.py has the formats.
 *
 * It prints the suspect's texts whenever they change, and last the gate's memory and the peak. With no rows at all,
 * it replays the test vectors instead.
 */
#include <math.h>

#include "common.h"

enum { MOST_CHANNELS = 512, MOST_TEXT = 4096 };

typedef struct {
    int32_t mode, reason, alarm, spent;
    double confidence, weight, severity, time_left;
} outcome;

static void describe(const softgate_suspect *s, char *text)
{
    const char *fields[] = {s->kind, s->part, s->validated_on, s->time_left_validated_on, s->symptom,
                            s->sensors[0], s->sensors[1], s->sensors[2],
                            s->operating_points[0], s->operating_points[1], s->operating_points[2]};
    for (size_t i = 0, used = 0; i < sizeof fields / sizeof *fields && used < MOST_TEXT; i++)
        used += (size_t)snprintf(text + used, MOST_TEXT - used, "\t%s", fields[i] ? fields[i] : "");
}

int main(int argc, char **argv)
{
    static double row[1 + MOST_CHANNELS];
    static char said[MOST_TEXT], saying[MOST_TEXT];
    size_t size, state_size;
    REQUIRE(argc >= 4);
    void *bundle = read_whole(argv[1], &size);
    size_t memory_size = softgate_memory(bundle, size);
    void *memory = aligned(memory_size);
    softgate_gate *gate = softgate_open(bundle, size, memory, memory_size);
    FILE *rows = fopen(argv[2], "rb"), *out = fopen(argv[3], "wb");
    REQUIRE(gate && rows && out);
    if (argc > 4) {
        void *state = read_whole(argv[4], &state_size);
        REQUIRE(softgate_restore(gate, state, state_size, NULL) == SOFTGATE_OK);
    }
    int sensors = softgate_count(gate, SOFTGATE_SENSORS), commands = softgate_count(gate, SOFTGATE_COMMANDS);
    int width = sensors + commands + softgate_count(gate, SOFTGATE_CONTEXT);
    REQUIRE(width <= MOST_CHANNELS);

    long tick = 0;
    for (; fread(row, sizeof(double) * (size_t)(1 + width), 1, rows) == 1; tick++) {
        softgate_decision d;
        if (row[0])
            softgate_reset(gate);
        softgate_set_context(gate, row + 1 + sensors + commands);
        lap();
        softgate_step(gate, row + 1, row + 1 + sensors, 0.0, 0, &d);
        int32_t spent = (int32_t)lap();
        outcome seen = {d.mode, d.reason, d.alarm, spent, d.confidence, d.weight,
                        d.alarm ? d.suspect->severity : NAN, d.alarm ? d.suspect->time_left : NAN};
        REQUIRE(fwrite(&seen, sizeof seen, 1, out) == 1);
        if (d.alarm && (describe(d.suspect, saying), strcmp(said, saying)))
            printf("%ld%s\n", tick, strcpy(said, saying));
    }
    REQUIRE(tick || softgate_self_test(bundle, size, memory, memory_size) == SOFTGATE_OK);
    printf("%lu %ld\n", (unsigned long)memory_size, peak_bytes());
    return fclose(out);
}
