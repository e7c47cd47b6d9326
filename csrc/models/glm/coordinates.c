#include "models/glm/coordinates.h"

#include <math.h>

static double off_centre(const gs_scaling *column) {
    if (column->is_constant)
        return column->centre == 0 ? 0 : INFINITY;
    return fabs(column->centre / column->scale);
}

static size_t most_off_centre(const gs_scaling *scaling, size_t columns) {
    size_t pivot = columns;
    double most = 0;
    for (size_t j = 0; j < columns; j++)
        if (off_centre(&scaling[j]) > most) {
            most = off_centre(&scaling[j]);
            pivot = j;
        }
    return pivot;
}

static void set_output(gs_map *map, size_t output, size_t input, double factor) {
    map->source[output] = input;
    map->factor[output] = factor;
}

gs_status gs_coordinates_init(gs_coordinates *coordinates, const gs_scaling *scaling,
                              size_t columns, bool intercept, gs_arena *arena, gs_call *call) {
    size_t size = columns + intercept;
    gs_map store = gs_map_take(arena, size, columns + 1);
    gs_map work = gs_map_take(arena, size, columns + 1);
    gs_map report = gs_map_take(arena, size, size);
    size_t *place = gs_arena_take(arena, size, sizeof(size_t));
    GS_TRY(gs_arena_check(arena, call));

    size_t pivot = intercept ? 0 : most_off_centre(scaling, columns);
    bool has_pivot = pivot < size, is_column = has_pivot && !intercept;
    double pivot_centre = is_column ? scaling[pivot].centre : 1;
    for (size_t i = 0; i < size; i++)
        place[i] = i == pivot ? 0 : i + (has_pivot && i < pivot);

    /* The stored constant is the sum of centre times natural coefficient, with 1 as the intercept's
     * centre. Solving that for the pivot's coefficient gives the dense row of `report`. */
    report.dense = pivot;
    if (has_pivot) {
        set_output(&work, 0, 0, 1);
        store.row[pivot] = pivot_centre;
        report.row[0] = 1 / pivot_centre;
    }
    for (size_t j = 0; j < columns; j++) {
        size_t i = j + intercept;
        store.row[i] = scaling[j].centre;
        set_output(&store, 1 + j, i, scaling[j].scale);
        if (i != pivot) {
            set_output(&work, 1 + j, place[i], 1);
            set_output(&report, i, place[i], 1 / scaling[j].scale);
            report.row[place[i]] = -scaling[j].centre / scaling[j].scale / pivot_centre;
        }
    }
    if (is_column) {
        work.dense = 1 + pivot;
        for (size_t i = 0; i < size; i++)
            work.row[i] = scaling[pivot].scale * report.row[i];
    }
    bool has_level = is_column ? scaling[pivot].is_constant : intercept;
    *coordinates = (gs_coordinates){size, store, work, report, place, has_level};
    return GS_OK;
}
