/* How the rows of a grouping (csrc/design/groups/grouping.h) lie in memory, and their products with
 * the effects, on both back ends. */
#ifndef GS_KERNELS_GLMM_GROUPS_H
#define GS_KERNELS_GLMM_GROUPS_H

#include "kernels/absorb/jobs.h"

#define GS_NO_VALUES 0xffffffffu

typedef struct {
    uint32_t first;       /* its first effect */
    uint32_t size;        /* its number of columns */
    uint32_t first_value; /* its place in a row's values, or GS_NO_VALUES for an intercept alone */
} gs_group_place;

/* The arrays by row are row-major. */
typedef struct {
    uint32_t count, value_count;
    GS_ON_DEVICE const gs_group_place *places;
    GS_ON_DEVICE const uint32_t *codes; /* each row's level in each group */
    GS_ON_DEVICE const real *values;
    /* Each row's cell in each pair of groups g > h, in the order (1, 0), (2, 0), (2, 1) and so on.
     */
    GS_ON_DEVICE const uint32_t *cells;
} gs_grouped_rows;

GS_INLINE real gs_group_value(gs_grouped_rows z, gs_group_place place, uint64_t row,
                              uint32_t column) {
    return place.first_value == GS_NO_VALUES
               ? 1
               : z.values[row * z.value_count + place.first_value + column];
}

/* One group's part of a row of Z times the effects. */
GS_INLINE real gs_group_effect(gs_grouped_rows z, gs_group_place place, uint32_t group,
                               uint64_t row, GS_ON_DEVICE const real *effects) {
    effects += place.first + (uint64_t)z.codes[row * z.count + group] * place.size;
    if (place.first_value == GS_NO_VALUES)
        return *effects;
    return gs_dot_row(z.values + row * z.value_count + place.first_value, effects, place.size);
}

/* z' C z for a row z of Z, where C is given at the entries of Z'Z, as in grouping.h. */
GS_INLINE real gs_group_form(gs_grouped_rows z, uint64_t row, GS_ON_DEVICE const real *entries,
                             GS_ON_DEVICE const uint32_t *first_entries) {
    uint64_t pair = row * (z.count * (z.count - 1) / 2);
    real form = 0;
    for (uint32_t g = 0; g < z.count; g++)
        for (uint32_t h = 0; h <= g; h++) {
            gs_group_place left = z.places[g], right = z.places[h];
            uint32_t cell = h == g ? z.codes[row * z.count + g] : z.cells[pair++];
            GS_ON_DEVICE const real *c =
                entries + *first_entries++ + (uint64_t)cell * left.size * right.size;
            real sum = 0;
            for (uint32_t a = 0; a < left.size; a++)
                for (uint32_t b = 0; b < right.size; b++)
                    sum += gs_group_value(z, left, row, a) * c[a * right.size + b] *
                           gs_group_value(z, right, row, b);
            form += h == g ? sum : 2 * sum;
        }
    return form;
}

#endif
