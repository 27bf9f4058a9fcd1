/* soak GATE ROWS CYCLES: goes round the player's rows with spells of bad readings, and makes every other call too.
 * It prints the cycles in each mode, and those with an alarm. Each buffer has its exact size, for the sanitizers.
 */
#define _POSIX_C_SOURCE 200112L
#include <math.h>

#include "common.h"

enum { SPELL_EVERY = 500, LONGEST_SPELL = 600, ROUND = 10000, AHEAD = 5 };

static const double GAIN = 1.3; /* of some sensors in every other round, to raise the alarm */
static const double BAD[] = {NAN, INFINITY, -INFINITY, 1e308, -1e308, 1e30, 1e6, -999.0, 5e-324, 0.0};
static uint64_t seed;

static size_t below(size_t limit) { return (size_t)(draw(&seed) % limit); }

static double *numbers(size_t count) { return calloc(count ? count : 1, sizeof(double)); }

static void check(const softgate_decision *d)
{
    REQUIRE(d->confidence >= 0 && d->confidence <= 1 && d->weight >= 0 && d->weight <= 1);
    REQUIRE(*softgate_mode_name(d->mode) && *softgate_reason_name(d->reason) && !d->alarm == !d->suspect);
    REQUIRE(!d->notice_sensor || strlen(d->notice_sensor));
    if (d->alarm)
        REQUIRE(strlen(d->suspect->part ? d->suspect->part : d->suspect->kind) && !isinf(d->suspect->severity));
}

int main(int argc, char **argv)
{
    size_t size, row_bytes, kinds = sizeof BAD / sizeof *BAD, kind = 0, left = 0;
    REQUIRE(argc == 4);
    void *bundle = read_whole(argv[1], &size), *memory = NULL;
    size_t memory_size = softgate_memory(bundle, size);
    REQUIRE(posix_memalign(&memory, SOFTGATE_ALIGNMENT, memory_size) == 0);
    softgate_gate *gate = softgate_open(bundle, size, memory, memory_size);
    REQUIRE(gate);
    size_t counts[3], width = 0, state_size = softgate_state_size(gate);
    double *given[3], *rows = read_whole(argv[2], &row_bytes), noise = 0.0;
    for (int channels = 0; channels < 3; channels++) {
        width += counts[channels] = (size_t)softgate_count(gate, channels);
        given[channels] = numbers(counts[channels]);
    }
    double *mean = numbers(AHEAD * counts[0]), *std = numbers(AHEAD * counts[0]), *plan = numbers(AHEAD * counts[1]);
    char *spoilt = calloc(width, 1), *state = malloc(state_size);
    long modes[3] = {0}, alarms = 0, cycles = atol(argv[3]);

    for (long cycle = 0; cycle < cycles; cycle++) {
        const double *row = rows + (size_t)cycle % (row_bytes / sizeof(double) / (1 + width)) * (1 + width) + 1;
        if (!left && cycle % ROUND > ROUND / 2 && !below(SPELL_EVERY / 2)) {
            left = 1 + below(1 + below(LONGEST_SPELL)), kind = below(kinds + 3), noise = pow(10, below(8) - 2.0);
            for (size_t i = 0, share = 1 + below(10); i < width; i++)
                spoilt[i] = below(10) < share;
        }
        for (size_t channels = 0, i = 0; channels < 3; channels++)
            for (double *value = given[channels]; value < given[channels] + counts[channels]; value++, i++)
                if (!left || !spoilt[i])
                    *value = row[i] * (channels == 0 && (size_t)cycle / ROUND % 4 == 1 + i % 2 ? GAIN : 1.0);
                else if (kind != kinds) /* which is a frozen reading */
                    *value = kind < kinds ? BAD[kind] : row[i] + noise * ((double)below(2001) / 1000 - 1);
        softgate_decision d;
        softgate_set_context(gate, given[2]);
        int odd = left && !below(50);
        softgate_step(gate, given[0], given[1], odd ? BAD[below(kinds)] : 0.0, odd ? (int)below(300) - 5 : 0, &d);
        check(&d);
        modes[d.mode]++, alarms += d.alarm, left -= left > 0;

        if (cycle % 1000 == 999) {
            for (size_t i = 0; i < AHEAD * counts[1]; i++)
                plan[i] = given[1][i % counts[1]];
            softgate_forecast(gate, plan, AHEAD, mean, std);
            for (size_t i = 0; i < AHEAD * counts[0]; i++)
                REQUIRE(isfinite(mean[i]) && isfinite(std[i]));
        }
        if (cycle % ROUND == ROUND - 1) {
            REQUIRE(softgate_restore(gate, state, softgate_save(gate, state, state_size), NULL) == SOFTGATE_OK);
            if (below(2))
                softgate_acknowledge(gate);
        }
    }
    printf("%ld %ld %ld %ld\n", modes[0], modes[1], modes[2], alarms);
    return 0;
}
