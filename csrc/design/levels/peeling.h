/* Peeling rows off crossed factors, on the host.
 *
 * A level can fit its rows perfectly if it has only one, or if they are all at the same *end* of
 * the outcome's range. Those rows then say nothing about any other level, and are peeled off. That
 * may expose further levels, so it is repeated until none remains. */
#ifndef GS_DESIGN_LEVELS_PEELING_H
#define GS_DESIGN_LEVELS_PEELING_H

#include "design/levels/codes.h"

typedef enum {
    GS_COUNTED,
    GS_SINGLETON, /* peeled, and fitted exactly by finite effects */
    GS_SET_ASIDE, /* peeled, and at an end, which only infinite effects reach */
    GS_INACTIVE,
    GS_ROLE_COUNT
} gs_row_role;

/* A row's traits, as bits above those of a role. */
enum {
    GS_AT_LOW_END = 4,
    GS_AT_HIGH_END = 8,
    GS_REPEATED = 16, /* it stands for several rows */
};

typedef struct {
    /* The caller's array, which starts with each row's traits, plus GS_COUNTED or GS_INACTIVE. It
     * ends with each row's role. */
    uint8_t *roles;
    size_t role_counts[GS_ROLE_COUNT];
    /* For each factor: its levels that have a counted row, and those that have only rows that are
     * set aside. */
    size_t counted_levels[GS_MAX_CROSSED_FACTORS], set_aside_levels[GS_MAX_CROSSED_FACTORS];
} gs_peeling;

/* The codes are checked as in codes.h. There must be fewer than 2^31 rows. */
gs_status gs_peel(const gs_coded *factors, size_t factor_count, size_t rows, gs_peeling *peeling,
                  gs_call *call);

#endif
