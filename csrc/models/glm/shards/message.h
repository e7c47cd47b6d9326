/* A message is a query that is encoded as an array of doubles, to be sent from a model to its
 * shards.
 *
 * Each shard is an ordinary model. It chooses a scaling and a weight unit for its own rows, so it
 * can be packed without knowing the other shards. A message carries the whole model's weight unit,
 * centres and scales, which together are its standardization. The shard converts the vectors to its
 * own standardization, and converts the answer back. */
#ifndef GS_MODELS_GLM_SHARDS_MESSAGE_H
#define GS_MODELS_GLM_SHARDS_MESSAGE_H

#include "models/glm/query.h"

static inline size_t gs_standardization_size(const gs_glm_design *design) {
    return 1 + 2 * design->columns;
}

void gs_standardization_write(const gs_glm *model, double *standardization);

size_t gs_message_size(const gs_glm_design *design, const gs_query *query);
void gs_message_write(const gs_glm *model, const gs_query *query, double *numbers);

/* A decoded message. Its pointers point into the array. */
typedef struct {
    gs_query query;
    double row_parameter; /* that of the sender's design */
    const double *standardization;
} gs_message;

/* Decodes a message. Fails unless it is one that this shard can answer. */
gs_status gs_message_read(const gs_glm *shard, const double *numbers, size_t size,
                          gs_message *message, gs_call *call);

#endif
