"""The implementation of gpustat.distributed. Dask is imported only when it is needed.

Terms used throughout:

partition
    A run of rows of a Dask array or frame.
shard
    A partition, packed as an ordinary model on a worker's device. See shard.py.
client
    The user's process, which runs the optimiser and the sampler. Also its `distributed.Client`.
summary
    The statistics of a shard's rows that are needed before any pass, such as the columns' means.
joined core
    A `GLMCore` on the client, made from all the shards' summaries. It has no rows of its own.
message
    A request for one pass over the rows. The joined core sends it to every shard, and adds up their
    answers.
round
    One call of a function on every shard: a round trip to the workers. See shards.py.

gpustat/_glm/__init__.py defines the terms that local models use too.
"""
