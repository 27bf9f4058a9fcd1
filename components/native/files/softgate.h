/* Softgate's gate for C and C++. Link with libsoftgate.a and -lm.
 *
 * No call allocates, locks, makes a system call or uses global state. A gate is for one thread at a time, and any
 * number of gates can run side by side. Readings, commands and forecasts are in the logs' units. The code
 * computes with NaN, so floating-point exceptions must not trap, as by default they do not.
 */
#ifndef SOFTGATE_H
#define SOFTGATE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Both gate.bin and a gate's memory must begin at a multiple of this many bytes. */
#define SOFTGATE_ALIGNMENT 64

typedef struct softgate_gate softgate_gate;

enum { SOFTGATE_TRUST, SOFTGATE_HEDGE, SOFTGATE_FALLBACK };

enum {
    SOFTGATE_REASON_OK,
    SOFTGATE_REASON_SURPRISE,
    SOFTGATE_REASON_WARMING_UP,
    SOFTGATE_REASON_STALE_SENSOR,
    SOFTGATE_REASON_JUMP,
    SOFTGATE_REASON_BAD_INPUT,
    SOFTGATE_REASON_LATE,
    SOFTGATE_REASON_SLOW,
    SOFTGATE_REASON_UNFAMILIAR_OPERATION,
    SOFTGATE_REASON_POOR_FORECAST
};

enum {
    SOFTGATE_NOTICE_NONE,
    SOFTGATE_NOTICE_GLITCH,
    SOFTGATE_NOTICE_NOISE,
    SOFTGATE_NOTICE_DROPOUT,
    SOFTGATE_NOTICE_UNFAMILIAR_OPERATION,
    SOFTGATE_NOTICE_NOT_LISTENING
};

/* The kinds of channel. */
enum { SOFTGATE_SENSORS, SOFTGATE_COMMANDS, SOFTGATE_CONTEXT };

/* What a call that can be refused returns. A refused call changes nothing. */
enum {
    SOFTGATE_OK,
    SOFTGATE_BAD_BUFFER,
    SOFTGATE_WRONG_FILE,
    SOFTGATE_OTHER_FORMAT,
    SOFTGATE_WRONG_SIZE,
    SOFTGATE_ALTERED,
    SOFTGATE_BAD_SHAPE,
    SOFTGATE_BAD_VALUE,
    SOFTGATE_UNKNOWN_PART,
    SOFTGATE_VECTORS_DIFFER
};

/* The diagnosis of a maintenance alarm. What is not known is NaN or NULL. Texts are UTF-8. */
typedef struct softgate_suspect {
    double severity;                    /* as a share of the limit */
    double time_left;                   /* seconds of operation until the limit */
    double time_left_interval[2];       /* 90% */
    const char *kind;                   /* a kind of wear, "sensor_fault" or "setup_changed" */
    const char *part;                   /* the worn part, or the sensor that shows the change */
    const char *validated_on;           /* "recorded", "twin" or "augmentation" */
    const char *time_left_validated_on;
    const char *symptom;                /* of a sensor fault: "frozen", "missing" or "jumping" */
    const char *sensors[3];             /* where the change shows, the clearest first */
    const char *operating_points[3];
} softgate_suspect;

typedef struct softgate_decision {
    int mode;                           /* SOFTGATE_TRUST, SOFTGATE_HEDGE or SOFTGATE_FALLBACK */
    int reason;                         /* what last lowered the weight */
    double confidence;                  /* 0 to 1; it ranks cycles, and is no probability */
    double weight;                      /* the model-based controller's share of the command, 0 to 1 */
    int alarm;                          /* 1 from the maintenance alarm until softgate_acknowledge */
    int notice;                         /* the most important passing trouble */
    const softgate_suspect *suspect;    /* NULL without an alarm; valid until the gate is next changed */
    const char *notice_sensor;          /* NULL unless the notice is about one sensor */
} softgate_decision;

/* Starting. `bundle` is the whole of gate.bin. It is only read, so it can lie in flash, and gates can share it. */

/* SOFTGATE_OK, or why the bundle is refused. */
int softgate_check(const void *bundle, size_t size);

/* The bytes of working memory that a gate needs, a multiple of SOFTGATE_ALIGNMENT; 0 if the bundle is refused. */
size_t softgate_memory(const void *bundle, size_t size);

/* Replay the bundle's test vectors on this processor: 600 cycles. It overwrites `memory`, so call it before opening. */
int softgate_self_test(const void *bundle, size_t size, void *memory, size_t memory_size);

/* NULL if refused. Both buffers are the caller's, and must stay where they are while the gate is used. */
softgate_gate *softgate_open(const void *bundle, size_t size, void *memory, size_t memory_size);

/* The time allowed for a whole control cycle. The default is one period. */
int softgate_set_budget(softgate_gate *gate, double budget_ms);

/* Whether the prediction intervals widen as the robot ages, as they do by default. */
void softgate_set_recalibration(softgate_gate *gate, int on);

/* What the gate expects. Every array has its channels in the order of their names. */

int softgate_count(const softgate_gate *gate, int channels);
const char *softgate_name(const softgate_gate *gate, int channels, int index); /* NULL past the last */
double softgate_rate_hz(const softgate_gate *gate);
const char *softgate_digest(const softgate_gate *gate);

/* In the loop. */

/* Decide one control cycle.
 *   sensors       the readings just measured; NaN means missing
 *   last_command  what was applied since the last step; NaN, or NULL for all, means unchanged or not known
 *   elapsed_ms    how long the whole previous cycle took; past half of the budget the weight falls
 *   skipped       the ticks dropped since the last step; a horizon or more, or less than 0, begins a new episode
 */
void softgate_step(softgate_gate *gate, const double *sensors, const double *last_command,
                   double elapsed_ms, int skipped, softgate_decision *out);

/* The values hold until others are given, even after a reset, but are no part of a saved state. NaN leaves one as it
 * is. Until all are known, the gate falls back. */
void softgate_set_context(softgate_gate *gate, const double *context);

/* Predict the sensors under a plan of `ticks` rows of commands. `mean` and `std` each take `ticks` rows of sensors;
 * row i is the reading after command i. No later decision is changed. */
void softgate_forecast(softgate_gate *gate, const double *commands, int ticks, double *mean, double *std);

/* Begin a new episode. The evidence of wear, the alarm and the tare stay. */
void softgate_reset(softgate_gate *gate);

/* Maintenance. */

/* Clear the alarm and its evidence. */
void softgate_acknowledge(softgate_gate *gate);

/* Raise an alarm of no known kind, as when a saved state that may have held one cannot be read. */
void softgate_raise_alarm(softgate_gate *gate);

/* Apply a tare: one offset for each sensor, which must be 0 for all but the poses. It begins a new episode. A
 * "setup_changed" alarm is cleared, with all evidence. The offsets that are in force already change nothing. A tare's
 * rotation comes only with a restored state. */
int softgate_set_offsets(softgate_gate *gate, const double *offsets);
const double *softgate_offsets(const softgate_gate *gate);

/* Keeping the evidence, the alarm, the temperature and the tare over a restart. Python's Gate.restore_state reads what
 * softgate_save writes. A state's buffer must begin at a multiple of 8 bytes. */

/* Enough bytes for any state of this gate. */
size_t softgate_state_size(const softgate_gate *gate);

/* Returns the bytes written; 0 if the buffer is misaligned or too small. */
size_t softgate_save(softgate_gate *gate, void *state, size_t size);

/* The state replaces the gate's own, its alarm included. From another bundle's state, only the tare and a latched
 * alarm carry over. Unless `own` is NULL, it is set to whether the state was this bundle's. */
int softgate_restore(softgate_gate *gate, const void *state, size_t size, int *own);

/* The codes in words. */

static inline const char *softgate_mode_name(int mode)
{
    static const char *const names[] = {"trust", "hedge", "fallback"};
    return mode >= 0 && mode <= SOFTGATE_FALLBACK ? names[mode] : "";
}

static inline const char *softgate_reason_name(int reason)
{
    static const char *const names[] = {"ok", "surprise", "warming_up", "stale_sensor", "jump", "bad_input",
                                        "late", "slow", "unfamiliar_operation", "poor_forecast"};
    return reason >= 0 && reason <= SOFTGATE_REASON_POOR_FORECAST ? names[reason] : "";
}

static inline const char *softgate_notice_name(int notice)
{
    static const char *const names[] = {"", "glitch", "noise", "dropout", "unfamiliar_operation", "not_listening"};
    return notice >= 0 && notice <= SOFTGATE_NOTICE_NOT_LISTENING ? names[notice] : "";
}

static inline const char *softgate_status_text(int status)
{
    static const char *const texts[] = {
        "no problem",
        "a buffer is NULL, misaligned or too small",
        "it is another kind of file",
        "it was written by another release of Softgate",
        "it is truncated, or the size given is not the file's",
        "it has been altered, and does not match its checksum",
        "its arrays do not fit together",
        "a value is not finite, or is out of range",
        "its alarm is on a part that this gate does not watch",
        "the test vectors come out differently on this processor"};
    return status >= 0 && status <= SOFTGATE_VECTORS_DIFFER ? texts[status] : "";
}

#ifdef __cplusplus
}
#endif

#endif
