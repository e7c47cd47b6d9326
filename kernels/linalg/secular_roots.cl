/* A team finds each root by bisecting the bits of its shift, which takes a fixed number of steps
 * and cannot fail. The first trial, half way to the next pole, says which pole is nearer. */
#include "kernels/linalg/secular.h"

#if GS_SINGLE
#define TO_BITS as_uint
#define FROM_BITS(bits) as_float((uint)(bits))
#define STEPS 32
#else
#define TO_BITS as_ulong
#define FROM_BITS as_double
#define STEPS 64
#endif

/* More than the shift of the last root. */
#define BEYOND 64

GS_KERNEL void secular_roots(gs_secular_job job, global real *table) {
    local real slots[GS_GROUP_SIZE];
    gs_team team = gs_join_team(GS_ROOT_LANE_BITS, true);
    uint wanted = get_group_id(0) * team.teams + team.number, root = min(wanted, job.poles - 1);
    bool is_last = root == job.poles - 1;
    real origin = ENTRY(GS_POLE, root), next = ENTRY(GS_POLE, is_last ? root : root + 1), sign = 1;
    real reach = is_last ? BEYOND : gs_pole_gap(next, origin, job.of_squares) / 2;
    ulong low = TO_BITS(gs_unit_for(0)), high = TO_BITS(reach);
    for (uint step = 0; step < STEPS; step++) {
        ulong middle = step == 0 ? high : low + (high - low) / 2;
        real shift = sign * FROM_BITS(middle), sum = 0;
        for (uint i = team.member; i < job.poles; i += 1 << team.bits) {
            real z = ENTRY(GS_WEIGHT, i);
            sum += z * z / (gs_pole_gap(ENTRY(GS_POLE, i), origin, job.of_squares) - shift);
        }
        bool is_short = sign * (1 + gs_team_sum(team, slots, sum)) < 0;
        bool turns = is_short && step == 0;
        origin = turns ? next : origin;
        sign = turns ? -1 : sign;
        low = is_short && !turns ? middle : low;
        high = is_short ? high : middle;
    }
    if (wanted == root && team.member == 0) {
        ENTRY(GS_ORIGIN, root) = origin;
        ENTRY(GS_SHIFT, root) = sign * FROM_BITS(high);
    }
}
