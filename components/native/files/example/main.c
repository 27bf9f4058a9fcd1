/* Runs a gate over rows of numbers, and prints each change of mode and the alarm.
 *
 *     cc -I.. main.c ../libsoftgate.a -lm -o example
 *     ./example ../gate.bin < rows.csv
 *
 * A row is one tick: the sensors, the commands sent after reading them, and the context, between commas. A blank
 * cell is a missing value.
 */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "softgate.h"

static void *aligned(size_t size)
{
    void *memory = NULL;
    return posix_memalign(&memory, SOFTGATE_ALIGNMENT, size + 1) == 0 ? memory : NULL;
}

static void *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    void *content = NULL;
    if (file && fseek(file, 0, SEEK_END) == 0 && (content = aligned(*size = (size_t)ftell(file)))) {
        rewind(file);
        *size = fread(content, 1, *size, file);
    }
    if (file)
        fclose(file);
    return content;
}

/* Returns whether the line is just `width` numbers. */
static int parse_row(const char *line, double *row, int width)
{
    for (int i = 0; i < width; i++) {
        char *end;
        row[i] = strtod(line, &end);
        if (end == line)
            row[i] = NAN;
        line = end + strspn(end, " \t\r\n");
        if (*line++ != (i + 1 < width ? ',' : '\0'))
            return 0;
    }
    return 1;
}

int main(int argc, char **argv)
{
    size_t size = 0;
    void *bundle = argc == 2 ? read_file(argv[1], &size) : NULL;
    if (!bundle) {
        fprintf(stderr, "Name a gate.bin that can be read.\n");
        return 2;
    }
    size_t memory_size = softgate_memory(bundle, size);
    void *memory = aligned(memory_size);
    int status = softgate_self_test(bundle, size, memory, memory_size);
    if (status != SOFTGATE_OK) {
        fprintf(stderr, "%s is refused: %s.\n", argv[1], softgate_status_text(status));
        return 2;
    }
    softgate_gate *gate = softgate_open(bundle, size, memory, memory_size);

    printf("Gate %.12s at %g Hz. A row is:", softgate_digest(gate), softgate_rate_hz(gate));
    for (int channels = SOFTGATE_SENSORS; channels <= SOFTGATE_CONTEXT; channels++)
        for (int i = 0; i < softgate_count(gate, channels); i++)
            printf(" %s", softgate_name(gate, channels, i));
    printf("\n");

    int sensors = softgate_count(gate, SOFTGATE_SENSORS), commands = softgate_count(gate, SOFTGATE_COMMANDS);
    int width = sensors + commands + softgate_count(gate, SOFTGATE_CONTEXT);
    double *row = (double *)calloc(2 * (size_t)width, sizeof(double)), *before = row + width;
    softgate_decision decision;
    int mode = -1, alarm = 0;
    char *line = NULL;
    size_t room = 0;
    for (long tick = 0; getline(&line, &room, stdin) > 0; tick++) {
        if (!parse_row(line, row, width)) {
            fprintf(stderr, "Line %ld is not %d numbers between commas. Leave out any header or time.\n", tick + 1, width);
            return 2;
        }
        /* A step takes the command that led to its readings, which is the row before's. */
        softgate_set_context(gate, (tick ? before : row) + sensors + commands);
        softgate_step(gate, row, tick ? before + sensors : NULL, 0.0, 0, &decision);
        memcpy(before, row, (size_t)width * sizeof(double));

        double seconds = (double)tick / softgate_rate_hz(gate);
        if (decision.mode != mode)
            printf("%9.2f s  %s (%s)\n", seconds, softgate_mode_name(decision.mode),
                   softgate_reason_name(decision.reason));
        if (decision.alarm && !alarm)
            printf("%9.2f s  ALARM: %s in %s\n", seconds, decision.suspect->kind ? decision.suspect->kind : "a change",
                   decision.suspect->part ? decision.suspect->part : "the robot");
        mode = decision.mode;
        alarm = decision.alarm;
    }
    free(line);
    free(row);
    free(memory);
    free(bundle);
    return 0;
}
