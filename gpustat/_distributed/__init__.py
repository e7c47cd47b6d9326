"""The implementation of gpustat.distributed. Dask is imported only when it is needed.

Terms used throughout:

partition
    A run of rows of a Dask array or frame.
shard
    A partition, packed as an ordinary model on a worker's device. See shard.py.
summary
    The core's sums over a shard's rows. The client joins the summaries into one core, which has no
    rows of its own.
message
    A request for one pass over the rows, which the joined core sends to every shard. It adds up
    their answers.
round
    One call of a function on every shard. See shards.py.
"""
