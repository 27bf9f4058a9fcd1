/* Times each step of an episode from C, for a benchmark that takes turns with others in one process. */
#include "common.h"

void time_steps(softgate_gate *gate, const double *rows, int count, int width, uint32_t *spent)
{
    int sensors = softgate_count(gate, SOFTGATE_SENSORS), commands = softgate_count(gate, SOFTGATE_COMMANDS);
    softgate_decision decision;
    for (const double *row = rows; count > 0; count--, row += width) {
        lap();
        softgate_set_context(gate, row + sensors + commands);
        softgate_step(gate, row, row + sensors, 0.0, 0, &decision);
        *spent++ = lap();
    }
}
