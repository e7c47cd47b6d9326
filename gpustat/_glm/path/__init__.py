"""`fit_path`: an elastic net at each of many penalties, with cross-validation.

docs/internals/path-method.md describes how the core fits it.

fold
    The rows that are held out together. Folds are numbered from 0.
part
    The rows that one process holds: all those of a local model, or one shard of a distributed one.
stratum
    The rows that have one kind of outcome, such as a class. Random folds share each out evenly.
rule
    A function that gives the fold of each of a part's rows.
"""
