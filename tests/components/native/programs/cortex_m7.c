/* Start-up, the clock and the stack on QEMU's MPS2 board. */
#include <unistd.h>

#include "common.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define CPACR REGISTER(0xE000ED88)
#define SYSTICK_CONTROL REGISTER(0xE000E010)
#define SYSTICK_RELOAD REGISTER(0xE000E014)
#define SYSTICK REGISTER(0xE000E018)

enum { SYSTICK_MASK = 0xFFFFFF, PAINT = 0x5A, PAINTED_BYTES = 65536 };

void _start(void);

static void reset(void)
{
    CPACR |= 0xFu << 20; /* the floating-point unit */
    __asm__ volatile("dsb; isb");
    SYSTICK_RELOAD = SYSTICK_MASK;
    SYSTICK_CONTROL = 5; /* on, from the processor's clock */
    _start();
}

static void fault(void) { _exit(3); }

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20400000, reset, fault, fault};

/* With -icount shift=5 an instruction takes 32 ns, and SysTick counts down every 40. */
uint32_t lap(void)
{
    static uint32_t last;
    uint32_t before = last;
    last = SYSTICK;
    return ((before - last) & SYSTICK_MASK) * 5 / 4;
}

static volatile unsigned char *stack_top;

__attribute__((constructor)) static void paint_stack(void)
{
    stack_top = __builtin_frame_address(0);
    for (int depth = 64; depth <= PAINTED_BYTES; depth++)
        stack_top[-depth] = PAINT;
}

long peak_bytes(void)
{
    int depth = PAINTED_BYTES;
    while (stack_top[-depth] == PAINT)
        depth--;
    return depth;
}
