#include "models/glm/family.h"

#include "base/size.h"
#include "kernels/math/families.h"

#define DESCRIBE(family, link, row, start, allows, outcomes)                                       \
    {family, link, #row, row, start, allows, outcomes},

const gs_family gs_families[] = {GS_FAMILIES(DESCRIBE)};
const size_t gs_family_count = GS_COUNT(gs_families);
